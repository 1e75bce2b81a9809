package config

import (
	"errors"
	"net/url"
	"strings"
)

// A connectionString is the parts of one that are not secret. transport is empty if it names none.
type connectionString struct{ host, hub, transport string }

// transportTypes are the values of TransportType in Azure's SDKs, in lower case.
var transportTypes = map[string]string{
	"": "", "amqp": "amqp", "amqptcp": "amqp", "amqpwebsockets": "websockets", "amqpoverwebsocket": "websockets",
}

func parseConnectionString(text string) (none connectionString, _ error) {
	parts := map[string]string{}
	for part := range strings.SplitSeq(strings.TrimSpace(text), ";") {
		name, value, ok := strings.Cut(part, "=")
		if !ok && part != "" {
			return none, errors.New("one of its parts is not Name=value; copy the whole connection string again")
		}
		parts[strings.ToLower(name)] = value
	}
	endpoint, err := url.Parse(parts["endpoint"])
	transport, known := transportTypes[strings.ToLower(parts["transporttype"])]
	switch {
	case strings.Contains(strings.ToLower(parts["hostname"]), ".azure-devices."):
		return none, errors.New("this is IoT Hub's own string, which reads no events; in the Azure portal, open the IoT hub, " +
			"Hub settings, Built-in endpoints, and copy the Event Hub-compatible endpoint of the service policy")
	case err != nil || endpoint.Hostname() == "":
		return none, errors.New("a connection string begins with Endpoint=sb://; copy it from the shared access policy in the Azure portal")
	case parts["authentication"] != "" && parts["sharedaccesskey"] == "":
		return none, errors.New("it names an Azure login and has no key; remove it, and set the namespace alone, " +
			"with managed_identity_client_id for a user-assigned identity")
	case parts["sharedaccesssignature"] == "" && (parts["sharedaccesskeyname"] == "" || parts["sharedaccesskey"] == ""):
		return none, errors.New("it lacks SharedAccessKeyName or SharedAccessKey; copy all of it, and in a shell put it in quotes")
	case !known:
		return none, errors.New("its TransportType is not known; write Amqp or AmqpWebSockets")
	}
	return connectionString{host: endpoint.Hostname(), hub: parts["entitypath"], transport: transport}, nil
}
