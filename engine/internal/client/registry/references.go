package registry

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"

	"evsnow/engine/internal/event/schema"
)

// maxReferences bounds those of one schema, direct or not.
const maxReferences = 500

// A referenceWalk gathers all the schemas that one needs, each after those that it needs itself.
type referenceWalk struct {
	confluent
	found []schema.Definition
	size  int
	// names are those that have been fetched. As in Confluent's own clients, the first schema of a name is the one that counts.
	names map[string]bool
	// open holds the references that lead to the present one.
	open map[sr.SchemaReference]bool
}

func (c confluent) referencesOf(ctx context.Context, root registered) ([]schema.Definition, error) {
	w := referenceWalk{confluent: c, size: len(root.Text), names: map[string]bool{}, open: map[sr.SchemaReference]bool{}}
	// Old events may need a version that has been deleted since.
	err := w.follow(sr.WithParams(ctx, sr.ShowDeleted), root.References)
	return w.found, err
}

func (w *referenceWalk) follow(ctx context.Context, references []sr.SchemaReference) error {
	for _, reference := range references {
		switch {
		case w.open[reference]:
			return unusableError(fmt.Sprintf("its references make a cycle through the subject %.200q", reference.Subject))
		case w.names[reference.Name]:
			continue
		case len(w.names) == maxReferences:
			return unusableError(fmt.Sprintf("it refers to over %d schemas", maxReferences))
		}
		w.names[reference.Name] = true
		next, err := w.version(ctx, reference.Subject, reference.Version)
		if err != nil {
			return err
		}
		if w.size += len(reference.Name) + len(next.Text); w.size > maxSchemaBytes {
			return unusableError(fmt.Sprintf("with its references, it has over %d MiB", maxSchemaBytes>>20))
		}
		w.open[reference] = true
		if err := w.follow(ctx, next.References); err != nil {
			return err
		}
		delete(w.open, reference)
		w.found = append(w.found, next.definition(reference.Name))
	}
	return nil
}
