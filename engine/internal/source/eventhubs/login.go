package eventhubs

import (
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"evsnow/config"
	"evsnow/engine/internal/flow"
)

// readConnectionString returns the one to log in with now. Only its key may have changed: the checkpoints are for one namespace.
func (h *Hub) readConnectionString() (string, error) {
	if h.ConnectionString == "" {
		return "", nil
	}
	now, err := h.secrets.Read("connection_string", config.Secret(h.ConnectionString))
	if now = strings.TrimSpace(now); err != nil || now == h.ConnectionString {
		return now, err
	}
	parsed, err := azeventhubs.ParseConnectionString(now)
	if err != nil || !strings.EqualFold(parsed.FullyQualifiedNamespace, h.host()) ||
		(parsed.EntityPath != nil && !strings.EqualFold(*parsed.EntityPath, h.Name)) {
		return "", &flow.Error{
			Reaction: flow.Retry, What: "the file with connection_string no longer has one for " + h.Name + " at " + h.host(),
			Next: "Put one there. To read another namespace, set the hub's namespace too, and reload",
		}
	}
	return now, nil
}

// nameArgument is the hub's name to pass to the SDK. It must be empty if the connection string names the hub.
func (h *Hub) nameArgument(connectionString string) string {
	if parsed, err := azeventhubs.ParseConnectionString(connectionString); err == nil && parsed.EntityPath != nil {
		return ""
	}
	return h.Name
}
