//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"evsnow/engine/internal/dev/standin"
	"evsnow/engine/internal/dev/standin/hubs"
)

// startProxy starts Tinyproxy, which allows CONNECT only to the port of an address, and only with a password.
func (r *rig) startProxy(address, to string) (log *output, stop func()) {
	program, err := exec.LookPath("tinyproxy")
	if err != nil {
		skipMissing(r.t, err)
	}
	_, port, _ := net.SplitHostPort(address)
	_, allowed, _ := net.SplitHostPort(to)
	settings := fmt.Sprintf("Listen 127.0.0.1\nPort %s\nConnectPort %s\nBasicAuth me MARKER\nLogLevel Connect\n", port, allowed)
	process := exec.Command(program, "-d", "-c", r.write("tinyproxy.conf", settings))
	log = &output{}
	process.Stdout = log
	stop = must(standin.StartListener(process, address))
	r.t.Cleanup(stop)
	return log, stop
}

func TestAHubIsReadThroughAProxyThatAllowsOnlyWebSockets(t *testing.T) {
	needsProcess(t)
	r := newRig(t, setup{tls: true, hub: hubs.HubOptions{Partitions: 2}})
	r.Hubs.AllowOnlyWebSockets()
	// Go sends nothing for "localhost" to a proxy, but it compares the name in lower case only.
	direct := strings.Replace(r.Hubs.ConnectionString(), "127.0.0.1", "LOCALHOST", 1)
	r.env["AZURE_EVENTHUB_CONNECTION_STRING"] = direct
	wantText(t, &r.evsnow(1, "doctor").stdout, "port 5671", `transport = "websockets"`)

	address := must(standin.FreeAddress())
	log, stop := r.startProxy(address, r.Hubs.Addr())
	r.env["AZURE_EVENTHUB_CONNECTION_STRING"] = direct + ";TransportType=AmqpWebSockets"
	r.env["HTTPS_PROXY"] = "http://me:WRONG@" + address
	if out := r.evsnow(1, "doctor").stdout.String(); !strings.Contains(out, "the proxy at "+address) || strings.Contains(out, "WRONG") {
		t.Error(out)
	}

	r.env["HTTPS_PROXY"] = "http://me:MARKER@" + address
	p, stopProducing := r.spawn("run"), r.keepProducing()
	r.awaitRows(50)
	stop()
	p.awaitLog("no connection to Event Hubs")
	wantText(t, log, "CONNECT LOCALHOST:")
	r.startProxy(address, r.Hubs.Addr())
	stopProducing()
	r.awaitRows(int(r.hub.Produced()))
	p.signal(os.Interrupt)
	p.wantStatus(0)
	r.wantOnceInOrder()
	r.evsnow(0, "smoke", "--yes")
}

func TestACustomEndpointIsDialledInPlaceOfTheNamespace(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"amqp", "websockets"} {
		t.Run(transport, func(t *testing.T) {
			r := newRig(t, setup{tls: true, env: map[string]string{"EVENTHUB_TRANSPORT": transport}})
			r.env["AZURE_EVENTHUB_CONNECTION_STRING"] = strings.Replace(r.Hubs.ConnectionString(), r.Hubs.Addr(), "localhost:1", 1)
			r.env["EVENTHUB_CUSTOM_ENDPOINT"] = r.Hubs.Addr()
			r.produce(3)
			r.catchUp()
			r.wantOnceInOrder()
			wantText(t, &r.evsnow(0, "events").stdout, `"n":2`)
			delete(r.env, "EVSNOW_CA_FILE")
			wantText(t, r.doctor(), "failed orders: hub: the certificate", "ca_file")
		})
	}
}

func TestAFirewallIsNotCalledAWrongKey(t *testing.T) {
	r := newRig(t, setup{})
	r.Hubs.BlockAddress()
	wantText(t, r.start().wait(), "firewall", "Networking")
}

func TestTooManyConnectionsAreNotCalledThrottling(t *testing.T) {
	r := newRig(t, setup{hub: hubs.HubOptions{Partitions: 4}})
	r.Hubs.LimitConnections(3)
	r.produce(2)
	e := r.start()
	wantText(t, e.awaitProblem("no more connections").Next, "Basic tier")
	r.Hubs.LimitConnections(0)
	e.awaitDurable(8)
	r.wantOnceInOrder()
}

func TestGeoReplicationIsWarnedOfAndAFailoverIsNotCalledANewHub(t *testing.T) {
	options := hubs.HubOptions{GeoReplicated: true, Created: time.Now().Add(-time.Hour).Truncate(time.Second)}
	r := newRig(t, setup{hub: options})
	r.produce(5)
	wantText(t, &r.evsnow(0, "run", "--until-caught-up").stderr, "geo-replicated")
	// A forced failover keeps the hub, and loses its newest events.
	r.hub = r.Hubs.CreateHub("orders", options)
	r.produce(2)
	wantText(t, r.start().wait(), "beyond the end", "failover", "--to TIME")
}
