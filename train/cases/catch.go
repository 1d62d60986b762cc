package cases

import (
	"context"
	"fmt"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train"
)

// A run loads its training plan first, and then the one that evaluates.
const (
	first = iota
	second
)

// catch starts some work of package train, and stops it when it has loaded the plan that is wanted. That
// plan has not run, and its buffers are still on the device.
func catch(dev device.Device, wanted int, work func(context.Context, train.Options) error) (*device.Plan, error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	c := &catcher{Device: dev, caught: stop}
	if err := work(ctx, train.Options{Device: c}); len(c.plans) <= wanted {
		return nil, fmt.Errorf("no plan was loaded: %w", err)
	}
	return c.plans[wanted], nil
}

// catcher is a device that keeps plans in place of running them, and frees nothing.
type catcher struct {
	device.Device
	plans  []*device.Plan
	caught func()
}

func (c *catcher) Load(plan *device.Plan) (device.Program, error) {
	c.plans = append(c.plans, plan)
	c.caught()
	return idle{}, nil
}

func (*catcher) Free(device.Buffer) {}

type idle struct{}

func (idle) Run(int) error     { return nil }
func (idle) Kernels() []string { return nil }
func (idle) Close()            {}
