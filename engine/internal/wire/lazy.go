package wire

import (
	"errors"
	"sync"
)

// A lazy holds values that are each made by the first call that succeeds.
type lazy[K, V comparable] struct {
	mu     sync.Mutex
	values map[K]V
}

func (l *lazy[K, V]) get(key K, open func() (V, error)) (none V, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	value, ok := l.values[key]
	if ok {
		return value, nil
	}
	if value, err = open(); err != nil || value == none {
		return none, err
	}
	if l.values == nil {
		l.values = map[K]V{}
	}
	l.values[key] = value
	return value, nil
}

func (l *lazy[K, V]) close(closer func(V) error) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, value := range l.values {
		err = errors.Join(err, closer(value))
	}
	clear(l.values)
	return err
}
