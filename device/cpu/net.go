package cpu

import "github.com/kiln/kiln/device"

func (c *compiler) fuse(plan *device.Plan) []device.Op { return plan.Ops }
