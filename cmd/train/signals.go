package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// interruption is the cause of a context that a signal ended.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return i.signal.String() }

func (i interruption) status() int { return 128 + int(i.signal) }

// catchSignals ends the context at the first interrupt while there is a run to save. At a second, or
// with nothing to save, it ends the program.
func (c *console) catchSignals(parent context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		for s := range signals {
			cause := interruption{s.(syscall.Signal)}
			if !c.hasRun.Load() || ctx.Err() != nil && cause.signal == syscall.SIGINT {
				os.Exit(cause.status())
			}
			cancel(cause)
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		close(signals)
		cancel(nil)
	}
}

// protectRun keeps the program alive through an interrupt or a closed pipe, to save its run.
func (c *console) protectRun() {
	c.hasRun.Store(true)
	signal.Ignore(syscall.SIGPIPE)
}
