//go:build unix && !cuda

package docs

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/mnist"
)

func write(t *testing.T, dir, name, contents string) {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(t, os.WriteFile(path, []byte(contents), 0o666))
}

// writeSamples makes the files that the manual's examples name.
func writeSamples(t *testing.T, dir string) {
	t.Helper()
	churn, customers := "id,age,plan,calls,churned\n", "id,age,plan,calls\n"
	for i := range 200 {
		row := fmt.Sprintf("c%d,%d,%s,%d", i, 20+i*37%50, []string{"basic", "pro"}[i%3%2], i*i%7)
		churn, customers = churn+row+[]string{",no\n", ",yes\n"}[(i*i%7+i%5)/7], customers+row+"\n"
	}
	write(t, dir, "churn.csv", churn)
	write(t, dir, "customers.csv", customers)

	digits, err := mnist.Test()
	require.NoError(t, err)
	var header string
	for i := range 784 {
		header += fmt.Sprint(",pixel", i)
	}
	labelled, unlabelled := "label"+header+"\n", header[1:]+"\n"
	for i, label := range digits.Labels[:100] {
		pixels := digits.Slice(i, i+1).Pixels
		cells := strings.ReplaceAll(strings.Trim(fmt.Sprintf("%d", pixels), "[]"), " ", ",") + "\n"
		labelled, unlabelled = labelled+fmt.Sprint(label, ",", cells), unlabelled+cells

		var photo bytes.Buffer
		require.NoError(t, jpeg.Encode(&photo, &image.Gray{Pix: pixels, Stride: 28, Rect: image.Rect(0, 0, 28, 28)}, nil))
		write(t, dir, fmt.Sprintf("photos/%d/%d.jpg", label, i), photo.String())
		if i == 0 {
			write(t, dir, "seven.jpg", photo.String())
		}
	}
	write(t, dir, "train.csv", labelled)
	write(t, dir, "test.csv", unlabelled)
}
