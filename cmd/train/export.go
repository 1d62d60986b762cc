package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/train/model"
	"github.com/kiln/kiln/train/onnx"
)

func exportCommand(c *console) *cobra.Command {
	var path string
	command := &cobra.Command{
		Use:   "export MODEL",
		Short: "Write a model as ONNX",
		Long: `Write a model as ONNX. The graph takes any number of float32 rows, as raw features or as pixels from
0 to 255 in N×C×H×W order, and its first output is their probabilities.`,
		Example:     "  train export runs/cnn-1 --onnx digits.onnx",
		Args:        arguments,
		Annotations: map[string]string{forgotten: "onnx"},
		RunE: func(_ *cobra.Command, args []string) error {
			if path == "" {
				return usageErrorf("name the file to write with --onnx")
			}
			if _, err := os.Lstat(path); err == nil && !strings.EqualFold(filepath.Ext(path), ".onnx") {
				return usageErrorf("will not put ONNX in the place of %s: only a file named *.onnx is replaced", path)
			}
			m, err := model.Load(args[0])
			if err != nil {
				return err
			}
			if err := onnx.Save(path, m); err != nil {
				return err
			}
			c.printf("Wrote %s\n", path)
			c.emit(event{"event", "exported", "onnx", path})
			return nil
		},
	}
	command.Flags().StringVar(&path, "onnx", "", "the `FILE` to write")
	return command
}
