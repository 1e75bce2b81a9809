// Package registry is the client of Confluent's and Azure's schema registries.
package registry

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"evsnow/config"
	"evsnow/engine/internal/client"
	"evsnow/engine/internal/event/schema"
)

const (
	requestTimeout = 30 * time.Second
	// maxFetches is how many schemas are fetched and parsed at once.
	maxFetches = 8
	// maxSchemaBytes bounds a reply, and a schema with all its references. Confluent Cloud and Azure allow a schema 1 MB.
	maxSchemaBytes = 8 << 20
	// maxIDBytes is far more than any registry's IDs have.
	maxIDBytes = 128
)

// A Parser makes a schema of its definition.
type Parser func(schema.Definition) (schema.Schema, error)

// An api is the protocol of one kind of registry. Only an error of the type [unusableError] says anything of the schema.
type api interface {
	byID(context.Context, schema.ID) (schema.Definition, error)
	latestID(ctx context.Context, name string) (schema.ID, error)
	// probe asks for a schema by an ID that is unlikely to exist, which is all that a reader's login must be allowed.
	probe(context.Context) error
	// list asks for the subjects or the groups.
	list(context.Context) error
}

// A Client is a [schema.Registry]. It is safe for concurrent use.
type Client struct {
	api   api
	conn  *connection
	parse Parser
	cache *cache

	fetches singleflight.Group
	// fetchSlots has an element for each fetch that is running.
	fetchSlots chan struct{}
	// ctx is that of the fetches, which belong to no one caller. Close ends it.
	ctx    context.Context
	cancel context.CancelFunc
}

// A poolKey is a source's key.
type poolKey string

// Of returns the client of a route's registry, which all the streams of its source share. It has not connected yet.
func Of(pool *client.Pool, r config.Route, settings config.Registry, parse Parser) (*Client, error) {
	return client.Shared(pool, poolKey(r.SourceKey), func() (*Client, error) {
		conn, err := newConnection(pool, r, settings)
		if err != nil {
			return nil, err
		}
		c := &Client{api: azure{conn}, conn: conn, parse: parse, cache: newCache(), fetchSlots: make(chan struct{}, maxFetches)}
		if settings.Kind != "azure" {
			if c.api, err = newConfluent(conn); err != nil {
				return nil, err
			}
		}
		c.ctx, c.cancel = context.WithCancel(context.Background())
		return c, nil
	})
}

// Close ends the fetches that are running. The pool calls it.
func (c *Client) Close() {
	c.cancel()
	c.conn.transport.CloseIdleConnections()
}

// Cached implements [schema.Registry].
func (c *Client) Cached(id schema.ID) (schema.Answer, bool) { return c.cache.get(id) }

// Fetch implements [schema.Registry]. Those who ask for one ID at the same time share one attempt.
func (c *Client) Fetch(ctx context.Context, id schema.ID) (schema.Answer, error) {
	if len(id.Text) > maxIDBytes || (id.Text != "" && !isSegment(id.Text)) {
		return schema.Answer{Err: fmt.Errorf("%.40q cannot be a schema's ID", id.Text)}, nil
	}
	attempt := c.fetches.DoChan(fmt.Sprint(id.Number, " ", id.Text), func() (any, error) { return c.fetch(id) })
	select {
	case result := <-attempt:
		return result.Val.(schema.Answer), result.Err
	case <-ctx.Done():
		return schema.Answer{}, ctx.Err()
	}
}

func (c *Client) fetch(id schema.ID) (schema.Answer, error) {
	// Another caller's attempt may have ended since this one looked.
	if answer, ok := c.cache.get(id); ok {
		return answer, nil
	}
	select {
	case c.fetchSlots <- struct{}{}:
		defer func() { <-c.fetchSlots }()
	case <-time.After(c.conn.http.Timeout):
		return schema.Answer{}, c.conn.explain(context.DeadlineExceeded)
	}

	var answer schema.Answer
	definition, err := c.api.byID(c.ctx, id)
	if err == nil {
		answer.Schema, err = c.parseSafely(definition)
	}
	if why, ok := errors.AsType[unusableError](err); ok {
		answer = schema.Answer{Err: fmt.Errorf("schema %s: %.500s", printable(id.String()), string(why))}
	} else if err != nil {
		return schema.Answer{}, c.conn.explain(err)
	}
	c.cache.put(id, answer, sizeOf(definition))
	return answer, nil
}

// parseSafely recovers, since a fetch has a goroutine of its own, where one odd schema would end the process.
func (c *Client) parseSafely(d schema.Definition) (parsed schema.Schema, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = unusableError(fmt.Sprint("it cannot be parsed: internal error: ", r))
		}
	}()
	if parsed, err = c.parse(d); err != nil {
		return nil, unusableError("it cannot be parsed: " + err.Error())
	}
	return parsed, nil
}

// Latest finds the newest schema of a name, to write with. That is Confluent's subject, or for Azure "group/name".
// As with Fetch, an error says nothing of the schema.
func (c *Client) Latest(ctx context.Context, name string) (schema.ID, schema.Answer, error) {
	id, err := c.api.latestID(ctx, name)
	if why, ok := errors.AsType[unusableError](err); ok {
		return schema.ID{}, schema.Answer{Err: why}, nil
	} else if err != nil {
		return schema.ID{}, schema.Answer{}, c.conn.explain(err)
	}
	answer, err := c.Fetch(ctx, id)
	return id, answer, err
}

// Check finds out whether the registry can be reached and accepts the login. The finding has no name.
func (c *Client) Check(ctx context.Context) client.Finding {
	err := c.api.probe(ctx)
	if err == nil {
		return client.Finding{Detail: c.conn.base.String() + " answers, " + c.conn.login.about}
	}
	// Rights are given by subject or by group, so a good login may be refused an ID that belongs to none.
	mayBeAllowed := isForbidden(err) && c.api.list(ctx) == nil
	return client.Finding{Err: c.conn.explain(err), Warning: mayBeAllowed}
}

func sizeOf(d schema.Definition) int {
	size := len(d.Name) + len(d.Text)
	for _, reference := range d.References {
		size += sizeOf(reference)
	}
	return size
}

// isSegment reports whether a name stays one part of a path once it is escaped.
func isSegment(name string) bool { return name != "" && name != "." && name != ".." }

// printable escapes what could act on a terminal.
func printable(text string) string {
	return strings.TrimSuffix(strings.TrimPrefix(fmt.Sprintf("%q", text), `"`), `"`)
}
