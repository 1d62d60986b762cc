package read

import (
	"context"
	"iter"
	"runtime"
	"sync"
)

// inOrder reads items ahead, does work on several at once, and gives them in their first order. It
// stops at the first error, and leaves no goroutine behind.
func inOrder[T any](ctx context.Context, items iter.Seq2[T, error], work func(T) error) iter.Seq2[T, error] {
	type task struct {
		item T
		done chan error
	}
	return func(yield func(T, error) bool) {
		var group sync.WaitGroup
		defer group.Wait()
		stop := make(chan struct{})
		defer close(stop)

		queue := make(chan task, min(runtime.GOMAXPROCS(0)+2, 16))
		group.Go(func() {
			defer close(queue)
			for item, err := range items {
				t := task{item, make(chan error, 1)}
				select {
				case queue <- t:
				case <-stop:
					return
				}
				if err != nil {
					t.done <- err
					return
				}
				group.Go(func() { t.done <- work(item) })
			}
		})
		for t := range queue {
			err := <-t.done
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			if !yield(t.item, err) || err != nil {
				return
			}
		}
	}
}

// generate makes an iterator of a function that may fail. emit reports whether to go on.
func generate[T any](produce func(emit func(T) bool) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := produce(func(item T) bool { return yield(item, nil) }); err != nil {
			var none T
			yield(none, err)
		}
	}
}
