package snow

import (
	"strings"
	"sync"
	"sync/atomic"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

// Warehouse is the account's only warehouse.
const Warehouse = "COMPUTE_WH"

// A grant is a privilege on an object's full name. "ALL" stands for any, without which an object does not even show.
type grant struct{ privilege, object string }

// privileges are those of the user's role. Until [Server.RevokeAll] it has every one that is not withheld.
type privileges struct {
	restricted        atomic.Bool
	withheld, granted sync.Map // of grant
}

// Withhold takes a privilege, such as "INSERT" or "CREATE TABLE", on an object's full name
// (or on "ACCOUNT") until restore is called. Without "ALL", a table does not even show.
func (s *Server) Withhold(privilege, object string) (restore func()) {
	s.catalog.withheld.Store(grant{privilege, object}, true)
	return sync.OnceFunc(func() { s.catalog.withheld.Delete(grant{privilege, object}) })
}

// RevokeAll leaves the role only what GRANT gives it from now on, and the objects that it makes.
func (s *Server) RevokeAll() {
	s.catalog.granted.Clear()
	s.catalog.restricted.Store(true)
}

func (p *privileges) may(privilege, object string) bool {
	in := func(grants *sync.Map, privilege string) bool {
		_, found := grants.Load(grant{privilege, object})
		return found
	}
	if in(&p.withheld, privilege) || in(&p.withheld, "ALL") {
		return false
	}
	if privilege == "DESCRIBE" {
		privilege = "ALL"
	}
	return !p.restricted.Load() || in(&p.granted, privilege) || in(&p.granted, "OWNERSHIP")
}

func (p *privileges) give(privilege, object string) {
	p.granted.Store(grant{privilege, object}, true)
	p.granted.Store(grant{"ALL", object}, true)
}

func (p *privileges) mayUse(schema schemaName) bool {
	return p.may("USAGE", schema.db) && p.may("USAGE", schema.String())
}

// isAdministrator is true of [Server.Exec]'s sessions, since only a login has an account's parameters.
func (s *session) isAdministrator() bool { return s.account == nil }

func (s *session) may(privilege, object string) bool {
	return s.isAdministrator() || s.catalog.may(privilege, object)
}

// own is for an object that the session has made.
func (s *session) own(object string) {
	if !s.isAdministrator() {
		s.catalog.give("OWNERSHIP", object)
	}
}

func (s *session) need(privilege, kind, object string) {
	if !s.may(privilege, object) {
		sqltext.Fail("003001", "42501", "SQL access control error: Insufficient privileges to operate on %s '%s'", kind, object)
	}
}

// needOn is need for an object that is called missing if the role has no privilege on it at all.
func (s *session) needOn(kind string, name objectName, exists bool, privileges ...string) {
	if !exists || !s.may("ALL", name.String()) {
		failMissing(kind, name.String())
	}
	for _, privilege := range privileges {
		s.need(privilege, strings.ToLower(kind), name.String())
	}
}

// needFreeName refuses to make an object where one exists that the role cannot see. It reports whether there is none yet.
func (s *session) needFreeName(name string, exists bool) bool {
	if exists && !s.may("ALL", name) {
		sqltext.Fail("002002", "42710", "SQL compilation error: Object '%s' already exists, but current role has no privileges on it.", name)
	}
	if !exists {
		s.own(name)
	}
	return !exists
}

func failMissing(kind, name string) {
	sqltext.Fail("002003", "42S02", "SQL compilation error: %s '%s' does not exist or not authorized.", kind, name)
}

func (s *session) needWarehouse() {
	if s.warehouse != Warehouse || !s.may("USAGE", Warehouse) {
		sqltext.Fail("000606", "57P03",
			"No active warehouse selected in the current session.  Select an active warehouse with the 'use warehouse' command.")
	}
	if s.overQuota.Load() {
		sqltext.Fail("090073", "22000", "Warehouse '%s' cannot be resumed because resource monitor 'MONTHLY' has exceeded its quota.", Warehouse)
	}
}

// ExceedQuota makes a resource monitor suspend the warehouse, until end is called.
func (s *Server) ExceedQuota() (end func()) {
	s.overQuota.Store(true)
	return func() { s.overQuota.Store(false) }
}

// grant runs what follows GRANT. The account has one role, whatever a statement calls it.
func (s *session) grant(p *sqltext.Parser) {
	s.need("MANAGE GRANTS", "account", "ACCOUNT")
	c := s.catalog
	if p.Take("APPLICATION ROLE SNOWFLAKE . EVENTS_ADMIN") {
		c.give("USAGE", "SNOWFLAKE")
		c.give("USAGE", "SNOWFLAKE.TELEMETRY")
		c.give("SELECT", "SNOWFLAKE.TELEMETRY.EVENTS")
	} else {
		names := sqltext.List(p, func() string { return p.WordsBefore(",", "ON") })
		p.Need("ON")
		object := s.grantedOn(p)
		for _, privilege := range names {
			c.give(privilege, object)
		}
	}
	p.Need("TO ROLE")
	p.Name()
	p.Take("COPY CURRENT GRANTS")
	p.End()
}

// grantedOn returns the full name of an object, which must exist.
func (s *session) grantedOn(p *sqltext.Parser) string {
	c := s.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	inSchema := func(exists func(objectName) bool) string {
		name := s.qualified(p)
		s.needOn("Object", name, exists(name))
		return name.String()
	}
	switch {
	case p.Take("ACCOUNT"):
		return "ACCOUNT"
	case p.Take("WAREHOUSE"), p.Take("INTEGRATION"), p.Take("EXTERNAL VOLUME"):
		return p.Name()
	case p.Take("DATABASE"):
		name := p.Name()
		s.needDatabase(name)
		return name
	case p.Take("SCHEMA"):
		name := s.schemaNamed(p)
		s.needSchema(name)
		return name.String()
	case p.Take("TABLE"), p.Take("ICEBERG TABLE"):
		return inSchema(func(name objectName) bool { return c.tables[name] != nil })
	case p.Take("EVENT TABLE"):
		return inSchema(func(name objectName) bool { return c.eventTables[name] != nil })
	case p.Take("STREAM"):
		return inSchema(func(name objectName) bool { return c.streams[name] != nil })
	case p.Take("STAGE"):
		return inSchema(func(name objectName) bool { return c.stages[name] != nil })
	}
	p.Need("PIPE")
	return inSchema(func(name objectName) bool { return c.pipes[name] != nil })
}
