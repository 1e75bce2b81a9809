package snow

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

// Integration is the account's only storage integration.
const Integration = "S3_ACCESS"

// A stage is under the catalogue's lock.
type stage struct {
	name objectName
	// url is empty for an internal stage, which has files.
	url, id string
	files   map[string]stagedFile
	// uploads are those that a PUT has been told to make, by their path on the stage.
	uploads map[string][]upload
	store   *StageStore
}

// An upload is one file that a driver is writing.
type upload interface {
	// finished returns the file once all of it is there.
	finished() (body []byte, ok bool)
	// cleanUp is called once, whether or not it has finished.
	cleanUp() error
}

// A localUpload is the path of a file in a folder of its own.
type localUpload string

// finished tests the checksum, since the driver writes a local file bit by bit, where a cloud's object appears at once.
func (u localUpload) finished() ([]byte, bool) {
	body, err := os.ReadFile(string(u))
	_, partial := gunzip(body)
	return body, err == nil && partial == nil
}

func (u localUpload) cleanUp() error { return os.RemoveAll(filepath.Dir(string(u))) }

type stagedFile struct {
	body []byte
	// etag differs with each upload, even of the same bytes, as those of encrypted files may.
	etag     string
	modified time.Time
}

func (s *session) createStage(p *sqltext.Parser) {
	st := &stage{
		name: s.qualified(p), id: uuid.NewString(), files: map[string]stagedFile{}, uploads: map[string][]upload{}, store: s.opts.StageStore,
	}
	if p.Take("URL =") {
		st.url = p.Text()
		p.Need("STORAGE_INTEGRATION =")
		if integration := p.Name(); integration != Integration || !s.may("USAGE", integration) {
			failMissing("Integration", integration)
		}
	}
	p.End()
	if s.mayCreate("STAGE", st.name, s.catalog.stages[st.name] != nil) {
		s.catalog.stages[st.name] = st
	}
}

var stageLocation = regexp.MustCompile(`(?s)^@((?:"(?:[^"]|"")+"\.?){3})(?:/(.*))?$`)

// stageAt reads a location, and returns its stage and the path within it. It needs the catalog's lock.
func (s *session) stageAt(p *sqltext.Parser, privilege string) (*stage, string) {
	match := stageLocation.FindStringSubmatch(p.Text())
	if match == nil {
		sqltext.Fail("001003", "42000", "SQL compilation error: missing stage name in URL")
	}
	name := s.qualified(sqltext.Parse(match[1], nil))
	st := s.catalog.stages[name]
	if st != nil && st.url != "" {
		privilege = "USAGE"
	}
	s.needOn("Stage", name, st != nil, privilege)
	st.collect()
	return st, match[2]
}

// collect adds the uploads that are complete.
func (st *stage) collect() {
	for path, uploads := range st.uploads {
		st.uploads[path] = slices.DeleteFunc(uploads, func(u upload) bool {
			body, ok := u.finished()
			if _, exists := st.files[path]; ok && !exists {
				st.files[path] = stagedFile{body, rand.Text(), time.Now()}
			}
			if ok {
				_ = u.cleanUp() // It is only a temporary folder.
			}
			return ok
		})
		if len(st.uploads[path]) == 0 {
			delete(st.uploads, path)
		}
	}
}

// location is the stage's own folder.
func (st *stage) location() string { return cmp.Or(st.url, "stages/"+st.id+"/") }

// reported is a file's name in results.
func (st *stage) reported(path string) string {
	if st.url != "" {
		return st.url + path
	}
	return strings.ToLower(st.name.name) + "/" + path
}

func (s *Server) readStaged(st *stage, path string) (stagedFile, error) {
	if st.url != "" && s.opts.ReadS3 == nil {
		return stagedFile{}, errors.New("the sandbox was given no S3 endpoint")
	}
	if st.url != "" {
		body, etag, err := s.opts.ReadS3(s.closing, st.url+path)
		return stagedFile{body: body, etag: etag}, err
	}
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	st.collect()
	if f, ok := st.files[path]; ok {
		return f, nil
	}
	return stagedFile{}, fs.ErrNotExist
}

// put only tells the driver where to copy the file. It knows only OVERWRITE = FALSE, so a client that would replace one is refused.
func (s *session) put(p *sqltext.Parser) result {
	c := s.catalog
	local, isFile := strings.CutPrefix(p.Text(), "file://")
	c.mu.Lock()
	defer c.mu.Unlock()
	st, folder := s.stageAt(p, "WRITE")
	p.Need("AUTO_COMPRESS = FALSE SOURCE_COMPRESSION = GZIP OVERWRITE = FALSE")
	p.End()
	if !isFile || st.url != "" {
		sqltext.Fail("091003", "22000", "GET and PUT commands are not supported with external stage")
	}
	prefix, file := strings.TrimPrefix(strings.TrimSuffix(folder, "/")+"/", "/"), filepath.Base(local)
	instructions := map[string]any{
		"command": "UPLOAD", "src_locations": []string{local}, "autoCompress": false,
		"sourceCompression": "gzip", "overwrite": false, "parallel": 1,
	}
	var made upload
	if st.store != nil {
		made = st.store.instruct(instructions, st.id, st.location()+prefix, file)
	} else {
		dir, err := os.MkdirTemp("", "evsnow-stage-")
		if err != nil {
			sqltext.Fail("000603", "XX000", "SQL execution internal error: %v", err)
		}
		made, instructions["stageInfo"] = localUpload(filepath.Join(dir, file)), map[string]string{"locationType": "LOCAL_FS", "location": dir}
	}
	st.uploads[prefix+file] = append(st.uploads[prefix+file], made)
	return result{instructions: instructions}
}

// eachFile runs LIST or REMOVE, whose path is a prefix of those that it means.
func (s *session) eachFile(p *sqltext.Parser, privilege string, do func(st *stage, path string) []any) (rows [][]any) {
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	st, prefix := s.stageAt(p, privilege)
	p.End()
	for path := range st.files {
		if strings.HasPrefix(path, prefix) {
			rows = append(rows, do(st, path))
		}
	}
	return rows
}

func (s *session) list(p *sqltext.Parser) result {
	return result{columns: []string{"name", "md5", "last_modified"}, rows: s.eachFile(p, "READ", func(st *stage, path string) []any {
		return []any{st.reported(path), st.files[path].etag, st.files[path].modified.UTC().Format("Mon, 2 Jan 2006 15:04:05 GMT")}
	})}
}

func (s *session) remove(p *sqltext.Parser) result {
	return result{columns: []string{"name", "result"}, rows: s.eachFile(p, "WRITE", func(st *stage, path string) []any {
		delete(st.files, path)
		if st.store != nil {
			st.store.Remove(st.location() + path)
		}
		return []any{st.reported(path), "removed"}
	})}
}

// StagedFiles returns the paths of the files on every internal stage, in order.
func (s *Server) StagedFiles() (paths []string) {
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	for _, st := range s.catalog.stages {
		st.collect()
		paths = slices.AppendSeq(paths, maps.Keys(st.files))
	}
	slices.Sort(paths)
	return paths
}

// EditStaged removes a file from the internal stages, or with a positive age makes it that old.
func (s *Server) EditStaged(path string, age time.Duration) {
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	for _, st := range s.catalog.stages {
		f, exists := st.files[path]
		delete(st.files, path)
		if exists && age > 0 {
			st.files[path] = stagedFile{f.body, f.etag, time.Now().Add(-age)}
		}
	}
}

// abandonUploads needs c.mu.
func (c *catalog) abandonUploads() (err error) {
	for _, st := range c.stages {
		st.collect()
		for _, u := range slices.Concat(slices.Collect(maps.Values(st.uploads))...) {
			err = errors.Join(err, u.cleanUp())
		}
	}
	return err
}
