package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"evsnow/engine/internal/event/schema"
)

const azureAPIVersion = "2023-07-01"

// Azure's error codes.
const (
	itemNotFound   = "ItemNotFound"
	invalidRequest = "InvalidRequest"
)

// azureID is the form of the IDs that Azure gives today.
var azureID = regexp.MustCompile(`^[0-9a-fA-F]{32}$`)

// azure is the API of an Event Hubs namespace's registry.
type azure struct{ conn *connection }

// get takes a path below $schemaGroups that is escaped already. query may be nil.
func (a azure) get(ctx context.Context, path string, query url.Values) (http.Header, []byte, error) {
	if query == nil {
		query = url.Values{}
	}
	query.Set("api-version", azureAPIVersion)
	address := strings.TrimRight(a.conn.base.String(), "/") + "/$schemaGroups" + path + "?" + query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, nil, err
	}
	resp, err := a.conn.http.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, nil, errForeignReply
	}
	body, err := io.ReadAll(resp.Body)
	return resp.Header, body, err
}

func (a azure) getSchema(ctx context.Context, path string) (schema.ID, schema.Definition, error) {
	header, body, err := a.get(ctx, path, nil)
	id := schema.ID{Text: header.Get("Schema-Id")}
	if err == nil && id.Text == "" {
		// The body is the bare schema, so only a header can tell it from a proxy's page.
		err = errForeignReply
	}
	return id, schema.Definition{Format: formatOf(header.Get("Content-Type")), Text: string(body)}, err
}

func formatOf(contentType string) string {
	switch contentType = strings.ToLower(contentType); {
	case strings.Contains(contentType, "serialization=avro"):
		return schema.Avro
	case strings.Contains(contentType, "serialization=json"):
		return schema.JSON
	case strings.HasPrefix(contentType, "text/vnd.ms.protobuf"):
		return schema.Protobuf
	}
	return "custom"
}

func (a azure) byID(ctx context.Context, id schema.ID) (schema.Definition, error) {
	_, definition, err := a.getSchema(ctx, "/$schemas/"+url.PathEscape(id.String()))
	// Azure calls an ID of another form an invalid request. With a good ID, that would be a fault of the request.
	isMalformed := isRefusal(err, http.StatusBadRequest, invalidRequest) && !azureID.MatchString(id.Text)
	if isMalformed || isRefusal(err, http.StatusNotFound, itemNotFound) {
		err = errNoSchema
	}
	return definition, err
}

func (a azure) latestID(ctx context.Context, name string) (id schema.ID, err error) {
	group, inGroup, _ := strings.Cut(name, "/")
	if !isSegment(group) || !isSegment(inGroup) {
		return id, unusableError(fmt.Sprintf("%.200q is not the name of a schema in Azure's registry; write group/name", name))
	}
	path := "/" + url.PathEscape(group) + "/schemas/" + url.PathEscape(inGroup) + "/versions"
	versions, err := a.versions(ctx, path)
	if err == nil && len(versions) > 0 {
		id, _, err = a.getSchema(ctx, fmt.Sprint(path, "/", slices.Max(versions)))
	}
	if (err == nil && len(versions) == 0) || isRefusal(err, http.StatusNotFound, itemNotFound) {
		err = unusableError(fmt.Sprintf("the registry has no schema %.200q", name))
	}
	return id, err
}

// versions takes only the query from the link to the next page, so that the token goes to no other host.
func (a azure) versions(ctx context.Context, path string) (versions []int, _ error) {
	const maxPages = 100
	var query url.Values
	for range maxPages {
		_, body, err := a.get(ctx, path, query)
		if err != nil {
			return nil, err
		}
		var page struct {
			Value    []int
			NextLink string
		}
		err = json.Unmarshal(body, &page)
		next, badLink := url.Parse(page.NextLink)
		if err != nil || badLink != nil || page.Value == nil {
			return nil, errForeignReply
		}
		versions = append(versions, page.Value...)
		if page.NextLink == "" {
			return versions, nil
		}
		query = next.Query()
	}
	return nil, errForeignReply
}

func (a azure) probe(ctx context.Context) error {
	_, err := a.byID(ctx, schema.ID{Text: strings.Repeat("f", 32)})
	if errors.Is(err, errNoSchema) {
		return nil
	}
	return err
}

func (a azure) list(ctx context.Context) error {
	_, body, err := a.get(ctx, "", nil)
	if err == nil && !json.Valid(body) {
		return errForeignReply
	}
	return err
}
