package importer

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
)

var microIntegration = tool{
	name: "Solace's Micro-Integration for Snowflake",
	owns: func(s *settings) bool {
		has := func(prefix string) bool {
			return slices.ContainsFunc(s.keys(), func(key string) bool { return strings.HasPrefix(relaxed(key), prefix) })
		}
		return has(bindings+".input") && (has("solace.") || has(binders+"."))
	},
	translate: translateMicroIntegration,
}

const (
	bindings  = "spring.cloud.stream.bindings"
	binders   = "spring.cloud.stream.binders"
	workflows = "solace.connector.workflows"
)

var separators = strings.NewReplacer("-", "", "_", "")

// relaxed is the form in which Spring compares keys: msg-vpn, msgVpn and msg_vpn are one.
func relaxed(key string) string { return strings.ToLower(separators.Replace(key)) }

// A workflow is one queue, and the table that it fills.
type workflow struct {
	*builder
	// own is the table of its settings, and input and output those of its bindings.
	own, input, output string
	// source and target begin the paths of evsnow's settings.
	source, target string
}

func translateMicroIntegration(b *builder) (string, error) {
	if err := b.spellBy(relaxed); err != nil {
		return "", err
	}
	count, accounts := 0, map[string]string{}
	for _, own := range b.children(workflows) {
		n := own[len(workflows)+1:]
		w := workflow{builder: b, own: own, input: bindings + ".input-" + n, output: bindings + ".output-" + n}
		switch enabled := b.get(own + ".enabled"); {
		case hasReference(enabled):
			b.toDo(own+".enabled", "the value comes from outside the file; if the workflow is off, remove its mapping")
		case !slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(enabled)) || digits.FindString(n) != n:
			b.leaveOut("the workflow is not enabled", own, w.input, w.output)
			continue
		}
		if w.binderType(w.input) != "solace" || w.binderType(w.output) != "snowflake" {
			b.noteRemaining(ToDo, "this workflow is not from Solace to Snowflake, so evsnow cannot run it", own, w.input, w.output)
			continue
		}
		source, target := "SOLACE_"+n, fmt.Sprint("SNOWFLAKE_", count+1)
		w.source, w.target = "amqp_sources."+source+".", "snowflake_configs."+target+"."
		w.queue()
		w.table(n)
		w.account(accounts)
		w.expressions()
		b.document.set(fmt.Sprint("mappings.", count, ".source"), source)
		b.document.set(fmt.Sprint("mappings.", count, ".target"), target)
		b.noteRemaining(Carried, "the mapping from "+source+" to "+target, own+".enabled", w.input+".binder", w.output+".binder")
		b.leaveOut("a message is accepted only once its row is durable, and sending never waits for that", own+".acknowledgment")
		b.noteRemaining(ToDo, "evsnow has no such setting; it reads every message of the queue, so see whether that is right",
			w.input, "spring.cloud.stream.solace.bindings.input-"+n, "spring.cloud.stream.solace.default.consumer")
		b.leaveOut("the import does not know it; see whether it matters", w.output)
		count++
	}
	if count == 0 {
		return "", errors.New("is a Micro-Integration's, but enables no workflow from Solace to Snowflake; see " + workflows + ".N.enabled")
	}
	b.leaveOut("no enabled workflow has it", bindings, binders)
	b.leaveOut("run several instances: on an exclusive queue one reads, and on another all do", "solace.connector.management")
	b.leaveOut("it is for Spring; evsnow run --metrics-listen serves health and metrics",
		"management", "logging", "server", "spring.application", "spring.main", "spring.banner", "solace.connector.security")
	return "At the oldest message in each queue, which is where the Micro-Integration stopped. " +
		"Stop it cleanly first, or what it had loaded and not acknowledged lands again.", nil
}

func (w workflow) binderType(binding string) string {
	name := w.get(binding + ".binder")
	if kind := cmp.Or(w.get(binders+"."+name+".type"), name); kind != "" {
		w.leaveOut("the kind of each end follows from its table", binders+"."+name+".type")
		return strings.ToLower(kind)
	}
	return map[string]string{w.input: "solace", w.output: "snowflake"}[binding]
}

// keyOf returns where a binding's system has one of some keys: with its binder, or else at the top of the file.
func (w workflow) keyOf(binding string, keys ...string) string {
	var all []string
	for _, prefix := range []string{binders + "." + w.get(binding+".binder") + ".environment.", ""} {
		for _, key := range keys {
			all = append(all, prefix+key)
		}
	}
	if i := slices.IndexFunc(all, func(key string) bool { return w.get(key) != "" || w.under(key) != nil }); i >= 0 {
		return all[i]
	}
	return keys[0]
}

func (w workflow) queue() {
	key := func(name string) string { return w.keyOf(w.input, "solace.java."+name) }
	host := key("host")
	var urls []string
	for _, address := range splitList(w.get(host)) {
		urls = append(urls, amqpURL(address))
	}
	if len(urls) == 0 || slices.Contains(urls, "") {
		w.toDo(host, "set %surl to the broker's AMQP service, as amqps://host:5671", w.source)
	} else if w.set(host, w.source+"url", urls[0]) {
		w.toDo(host, "AMQP has a port of its own, which also picks the Message VPN; turn that service on, and check the port in url")
	}
	if len(urls) > 1 && !slices.Contains(urls, "") {
		w.set(host, w.source+"failover_urls", urls[1:])
	}
	w.need(w.input+".destination", w.source+"queue")
	w.carry(key("client-username"), w.source+"username")
	w.carry(key("client-password"), w.source+"password")
	w.convert(w.input+".consumer.concurrency", w.source+"links", asNumber)
	if threshold := w.own + ".acknowledgment.back-pressure-threshold"; w.get(threshold) != "-1" {
		w.convert(threshold, w.source+"max_unsettled", asNumber)
	}
	w.leaveOut("the port picks the Message VPN or, on a shared TLS port, tls_server_name does", key("msg-vpn"))
	w.leaveOut("evsnow connects again for ever, with backoff",
		key("connect-retries"), key("connect-retries-per-host"), key("reconnect-retries"), key("reconnect-retry-wait-in-millis"))
	w.leaveOut("evsnow names its own connections", key("client-name"))
	w.noteRemaining(ToDo, "it is for Solace's own client; for TLS, set tls_ca_file, tls_cert_file and tls_key_file, as PEM", key("api-properties"))
}

// amqpURL has the usual port, on the host of an address of Solace's own protocol. It is empty if that cannot be read.
func amqpURL(address string) string {
	if !strings.Contains(address, "://") {
		address = "tcp://" + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || hasReference(address):
		return ""
	case strings.HasSuffix(u.Scheme, "ps") || u.Scheme == "wss":
		return "amqps://" + net.JoinHostPort(u.Hostname(), "5671")
	}
	return "amqp://" + net.JoinHostPort(u.Hostname(), "5672")
}

func (w workflow) table(n string) {
	const binder = "spring.cloud.stream.snowflake."
	key := func(name string) string {
		return w.first(binder+"bindings.output-"+n+".producer."+name, binder+"default.producer."+name)
	}
	destination := w.output + ".destination"
	// The destination may be a table's name, with its schema and database or without.
	parts := strings.Split(w.get(destination), ".")
	if hasReference(w.get(destination)) || strings.Contains(w.get(destination), `"`) {
		parts = []string{w.get(destination)}
	}
	for i, each := range [][2]string{{"database", "database"}, {"schema", "schema_name"}, {"table", "table_name"}} {
		switch part := i + len(parts) - 3; {
		case len(parts) < 3 && w.carry(key(each[0]), w.target+each[1]):
		case part >= 0 && parts[part] != "":
			w.carryText(destination, w.target+each[1], parts[part], asText)
		default:
			w.toDo(key(each[0]), "it is not in the file; set %s%s", w.target, each[1])
		}
	}
	w.leaveOut("the table is named elsewhere", destination, key("database"), key("schema"), key("table"))
	w.leaveOut("evsnow apply makes a table that is missing", key("provisioning-mode.tables"))
}

// account makes a login for each place in the file that has one. accounts has evsnow's key by that place, and is empty for the first.
func (w workflow) account(accounts map[string]string) {
	key := func(name string) string { return w.keyOf(w.output, "snowflake."+name, "snowflake-binder."+name) }
	place := key("url") + key("username") + key("role")
	name, isKnown := accounts[place]
	if !isKnown && len(accounts) > 0 {
		name = fmt.Sprint("ACCOUNT_", len(accounts)+1)
	}
	accounts[place] = name
	ours := connection
	if name != "" {
		ours = "snowflake_accounts." + name + "."
		w.document.set(w.target+"account", name)
	}
	if isKnown {
		return
	}
	w.need(key("url"), ours+"account")
	w.need(key("username"), ours+"user")
	w.carry(key("role"), ours+"role")
	if file := key("private-key-path"); strings.HasPrefix(w.get(file), "classpath:") {
		w.toDo(file, "it is on Java's class path; set %sprivate_key_file to a copy of it", ours)
	} else {
		w.need(file, ours+"private_key_file")
	}
	w.carry(key("private-key-password"), ours+"private_key_password")
}
