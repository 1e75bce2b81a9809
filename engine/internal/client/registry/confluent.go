package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"evsnow/engine/internal/event/schema"
)

// Confluent's error codes. Its web framework gives noPath, to a path that the registry does not have.
const (
	noSubject = "40401"
	noVersion = "40402"
	noSchema  = "40403"
	noPath    = "404"
)

// confluent is Confluent's API, which other registries have too.
type confluent struct{ client *sr.Client }

func newConfluent(conn *connection) (confluent, error) {
	client, err := sr.NewClient(sr.URLs(conn.base.String()), sr.HTTPClient(conn.http))
	return confluent{client}, err
}

// A registered is a reply with a schema. [sr.Schema] refuses a type or a rule that it does not know, which would look like an outage.
type registered struct {
	ID         uint32               `json:"id"`
	Text       string               `json:"schema"`
	Type       string               `json:"schemaType"`
	References []sr.SchemaReference `json:"references"`
}

func (r registered) definition(name string) schema.Definition {
	return schema.Definition{Format: strings.ToLower(cmp.Or(r.Type, schema.Avro)), Name: name, Text: r.Text}
}

func (c confluent) getJSON(ctx context.Context, path string, into any) error {
	var body []byte
	err := c.client.Do(ctx, http.MethodGet, path, nil, &body)
	if _, isOddStatus := errors.AsType[*sr.ResponseError](err); isOddStatus || (err == nil && json.Unmarshal(body, into) != nil) {
		return errForeignReply
	}
	return err
}

func (c confluent) get(ctx context.Context, path string) (found registered, err error) {
	if err = c.getJSON(ctx, path, &found); err == nil && found.Text == "" {
		err = errForeignReply
	}
	return found, err
}

func (c confluent) byID(ctx context.Context, id schema.ID) (schema.Definition, error) {
	path := "/schemas/ids/" + id.String()
	switch {
	case id.Text != "":
		path = "/schemas/guids/" + url.PathEscape(id.Text)
	case id.Number > math.MaxInt32:
		// IDs are signed, and the registry answers a larger number as it does a wrong path. Foreign bytes would wait for ever.
		return schema.Definition{}, errNoSchema
	}
	found, err := c.get(ctx, path)
	switch {
	case isRefusal(err, http.StatusNotFound, noSchema):
		return schema.Definition{}, errNoSchema
	case isRefusal(err, http.StatusNotFound, noPath) && id.Text != "" && c.probe(ctx) == nil:
		// The address is right, so this registry is older than GUIDs. Foreign bytes that begin with a 1 would wait for ever.
		return schema.Definition{}, unusableError("the registry has no GUIDs; " +
			"check the event's format, and that registry.url is the producer's")
	case err != nil:
		return schema.Definition{}, err
	}
	definition := found.definition("")
	definition.References, err = c.referencesOf(ctx, found)
	return definition, err
}

// version takes -1 for the latest.
func (c confluent) version(ctx context.Context, subject string, number int) (registered, error) {
	version := "latest"
	if number != -1 {
		version = strconv.Itoa(number)
	}
	missing := unusableError(fmt.Sprintf("the registry has no subject %.200q, or not its version %s", subject, version))
	if !isSegment(subject) || number == 0 || number < -1 {
		return registered{}, missing
	}
	found, err := c.get(ctx, "/subjects/"+url.PathEscape(subject)+"/versions/"+version)
	if isRefusal(err, http.StatusNotFound, noSubject, noVersion) {
		err = missing
	}
	return found, err
}

func (c confluent) latestID(ctx context.Context, subject string) (schema.ID, error) {
	found, err := c.version(ctx, subject, -1)
	return schema.ID{Number: found.ID}, err
}

func (c confluent) probe(ctx context.Context) error {
	_, err := c.get(ctx, "/schemas/ids/"+strconv.Itoa(math.MaxInt32))
	if isRefusal(err, http.StatusNotFound, noSchema) {
		return nil
	}
	return err
}

func (c confluent) list(ctx context.Context) error { return c.getJSON(ctx, "/subjects", new([]string)) }
