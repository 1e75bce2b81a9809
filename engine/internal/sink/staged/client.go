package staged

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/client"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/sink/streaming"
	"evsnow/engine/internal/sink/table"
)

// A tableClient implements [sink.Client], [sink.Resettable] and [sink.Readable].
type tableClient struct{ *table.Table }

// OpenSink checks the objects before any file is sent, since a load by column name silently drops each key that has no column.
func (c tableClient) OpenSink(ctx context.Context, log *slog.Logger) (flow.Sink, error) {
	if err := c.requireObjects(ctx); err != nil {
		return nil, err
	}
	options := Options{
		Table: c.Table, Name: c.Route.Channel, Log: log,
		FileBytes: c.Target.MaxFileMB << 20, PendingFiles: c.Target.MaxPendingFiles, KeepFailed: c.Target.OnLoadError == "dead_letter",
	}
	var err error
	if options.Store, err = c.store(ctx); err != nil {
		return nil, err
	}
	if options.Loader, err = c.loader(); err != nil {
		return nil, err
	}
	if options.Streaming, err = streaming.ToDefaultPipe(c.Table).Sink(); err != nil {
		return nil, err
	}
	if c.Target.Load == "copy" {
		options.Reachable = func(ctx context.Context) error { return c.reachable(ctx, options.Store) }
	}
	return New(options), nil
}

func (c tableClient) requireObjects(ctx context.Context) error {
	if c.MadeByRun() {
		return c.Ensure(ctx)
	}
	db, err := c.Pool.SQL(c.Connection)
	if err != nil {
		return err
	}
	return catalog.Require(ctx, db, c.Objects)
}

func (c tableClient) stage() catalog.Object { return catalog.OfKind(c.Objects, "stage") }

// A bucketKey is the path of a target's settings.
type bucketKey string

func (c tableClient) store(ctx context.Context) (Store, error) {
	if c.Target.Route == "stage" {
		db, err := c.Pool.LoadingSQL(c.Connection)
		return Stage{DB: db, Name: c.Qualify(c.Target.Stage()), Explain: c.stage().Explain}, err
	}
	return client.Shared(c.Pool, bucketKey(c.Route.TargetPath), func() (*Bucket, error) {
		trust, err := c.Pool.Config.ClientTLS(config.TLS{})
		if err != nil {
			return nil, err
		}
		return OpenBucket(ctx, c.Target.S3, c.Pool.Secrets(c.Route.TargetPath+".s3"), trust)
	})
}

func (c tableClient) snowpipeGrants() string {
	return strings.Join(slices.Concat(c.EntryObject().Grants, c.TableObject().Grants), "; ")
}

func (c tableClient) loader() (Loader, error) {
	if c.Target.Load == "snowpipe" {
		rest, err := c.Pool.REST(c.Connection)
		return Snowpipe(rest, c.Pipe(), c.snowpipeGrants(), c.Pool.Config.IngestionTimeout.Duration()), err
	}
	// An error may be about the table or the stage, so the advice covers both.
	both := c.TableObject()
	both.Grants = slices.Concat(both.Grants, c.stage().Grants)
	db, err := c.Pool.LoadingSQL(c.Connection)
	return Copy(CopyOptions{
		DB: db, Database: c.Database.SQL(), Table: c.Name(), Stage: c.Qualify(c.Target.Stage()), Explain: both.Explain,
	}), err
}

// reachable asks Snowflake on other connections than COPY's, which may all be in use.
func (c tableClient) reachable(ctx context.Context, store Store) error {
	reader, err := c.Pool.Catalog(c.Connection)
	if err == nil {
		_, err = catalog.LookUp(ctx, reader, catalog.OfKind(c.Objects, "database").Inspect)
	}
	if err != nil || c.Target.Route != "s3" {
		return snowflake.ExplainSQL(err, "")
	}
	ctx, cancel := context.WithTimeout(ctx, catalog.LookUpTimeout)
	defer cancel()
	_, err = store.List(ctx, root+"probe/")
	return err
}

// OpenDirect streams into the table's default pipe.
func (c tableClient) OpenDirect(ctx context.Context) (flow.Sink, error) {
	return streaming.ToDefaultPipe(c.Table).OpenDirect(ctx)
}

// Check uploads and removes an empty file.
func (c tableClient) Check(ctx context.Context, access sink.Access) iter.Seq[client.Finding] {
	return func(yield func(client.Finding) bool) {
		if !access.Usable(c.EntryObject()) {
			return
		}
		store, err := c.store(ctx)
		if err == nil {
			err = tryStore(ctx, store)
		}
		if !yield(client.Finding{Name: "files", Detail: "can be uploaded, listed and removed", Err: err}) {
			return
		}
		if c.Target.Load == "snowpipe" && !yield(c.checkSnowpipe(ctx)) {
			return
		}
		if c.Target.AutoColumns && !yield(c.CheckAlter(ctx)) {
			return
		}
		if access.CanQuery(c.TableObject()) {
			yield(c.CheckSelect(ctx))
		}
	}
}

func (c tableClient) checkSnowpipe(ctx context.Context) client.Finding {
	rest, err := c.Pool.REST(c.Connection)
	if err == nil {
		err = tryPipe(ctx, rest, c.Pipe(), c.snowpipeGrants())
	}
	return client.Finding{Name: "Snowpipe", Detail: "the reports of " + c.Target.Pipe().Stored() + " can be read", Err: err}
}

func (tableClient) VisibleAfter() time.Duration { return sink.CommitVisibleAfter }

// Tokens finds none, since a folder has no token.
func (tableClient) Tokens(context.Context, []string) (map[string]flow.Progress, error) {
	return nil, nil
}

// Reset drops the channels of earlier runs that streamed. The next run takes a new folder by itself.
func (c tableClient) Reset(ctx context.Context, partitions []string, saved []flow.Checkpoint) error {
	return streaming.ToDefaultPipe(c.Table).Reset(ctx, partitions, saved)
}

// tryStore proves that a store takes, lists and removes a file, with one that has no rows and is never loaded.
func tryStore(ctx context.Context, store Store) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	folder := root + "doctor/" + strings.ToLower(rand.Text()) + "/"
	file := folder + "empty.gz"
	if err := store.Put(ctx, file, packers.Pack(nil)); err != nil {
		return err
	}
	_, err := store.List(ctx, folder)
	return cmp.Or(err, store.Remove(ctx, file))
}
