package main

import (
	"github.com/spf13/cobra"

	"github.com/kiln/kiln/train"
)

func devicesCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:   "devices",
		Short: "List what can be trained on, and why not where it can't",
		Args:  arguments,
		Run: func(*cobra.Command, []string) {
			var rows [][]string
			for _, d := range train.Candidates() {
				e := event{"event", "device", "device", d.Name, "usable", d.Unusable == nil, "description", d.Description}
				row := []string{d.Name, "ready", d.Description}
				if d.Unusable != nil {
					e, row[1] = append(e, "reason", d.Unusable.Error()), "unusable"
					row[2] = d.Unusable.Error()
					if d.Description != "" {
						row[2] = d.Description + ": " + row[2]
					}
				}
				rows = append(rows, row)
				c.emit(e)
			}
			c.printf("%s\n", table("<", rows))
		},
	}
}
