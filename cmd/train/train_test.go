//go:build !cuda

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheDefaultRun(t *testing.T) {
	s := newShell(t)
	o := s.ok("")
	assert.Regexp(t, `Test accuracy: +9[12]\.\d\d% \(9,\d\d\d of 10,000\)`, o.stdout)
	assert.Contains(t, o.stdout, "predict "+filepath.Join("runs", "softmax-1"))
	assert.Equal(t, 20, strings.Count(o.stderr, "\nstep "))
	assert.Equal(t, 1, strings.Count(o.stderr, "using the CPU"))
	assert.NotRegexp(t, "[\r\x1b]", o.stdout+o.stderr, "a pipe gets plain lines")
	assert.Equal(t, []string{"metrics.jsonl", "model.safetensors", "report.html"}, s.list("runs/softmax-1"))

	done := s.last("--threads 1 --eval-every 0")
	assert.Subset(t, done, map[string]any{
		"event": "done", "device": "cpu", "steps": 10_000.0, "train_rows": 55_000.0, "validation_rows": 5000.0,
		"test_rows": 10_000.0, "model": filepath.Join("runs", "softmax-2", "model.safetensors"),
	})
	assert.Positive(t, done["train_seconds"])
	assert.InDelta(t, 0.925, done["validation_accuracy"], 0.01)
	assert.Equal(t, s.read("runs/softmax-1/model.safetensors"), s.read("runs/softmax-2/model.safetensors"))
	assert.Equal(t, 2, strings.Count(s.read("runs/softmax-2/metrics.jsonl"), "\n"))

	scored := s.last("eval runs/softmax-1")
	assert.Equal(t, []any{done["test_accuracy"], done["test_loss"], 0.1135}, []any{scored["accuracy"], scored["loss"], scored["baseline"]})
	assert.InDelta(t, 0.92, scored["balanced_accuracy"], 0.01)
	assert.InDelta(t, 0.92, scored["macro_f1"], 0.01)
	assert.Regexp(t, `(?s)Majority baseline +11.35% \(always 1\).*Confusion matrix`, s.ok("eval runs/softmax-1/model.safetensors").stdout)
}

func TestMistakesGetOneLineAndLeaveNothing(t *testing.T) {
	s := newShell(t)
	for line, pattern := range map[string]string{
		"--epoch 3":                    "unknown flag: --epoch",
		"--lr fast":                    `"fast" is not a number`,
		"--lr 0":                       "lr must be above 0",
		"--lr NaN":                     "lr must be above 0",
		"--lr 0.1,0.2":                 "only 'train sweep' takes lists",
		"--batch 1.5":                  "whole number",
		"--steps 1 --epochs 1":         "not both",
		"--device tpu":                 `there is no device "tpu"`,
		"--threads -1":                 "threads must be",
		"--eval-every -1":              "cannot be negative",
		"--model resnet":               "choose from best",
		"--class-weight even":          "choose from none, balanced",
		"--layers dense":               `"dense" is not a layer`,
		"--layers dense:4,pool:2":      `layer 2 \(pool:2\)`,
		"--validation 0 --patience 2":  "needs validation rows",
		"sweep --validation 0":         "needs validation rows",
		"evl":                          `did you mean "eval"`,
		"iris.csv":                     `write --data "iris.csv"`,
		"predict model":                "INPUT is missing",
		"predict model x --csv --json": "not both",
		"export model":                 "--onnx",
		"export model m.onnx":          `write --onnx "m.onnx"`,
		"eval model t.csv":             `write --data "t.csv"`,
		"devices all":                  "unexpected argument",
		"parity --only nothing":        "no check has",
	} {
		s.fails(line, 2, pattern)
	}
	s.write("file", "")
	for line, pattern := range map[string]string{
		"--lr 1e38":           "the loss stopped being finite at step 2: the learning rate",
		"--data missing.csv":  "missing.csv",
		"--out file/run":      "cannot create the run's folder",
		"--out file":          "cannot write to the run's folder",
		"--init file":         "not a safetensors file",
		"eval .":              "is a folder without a run's model.safetensors",
		"eval missing":        "no such file",
		"resume runs/never-1": "no checkpoint yet",
	} {
		s.fails(line, 1, pattern)
	}
	assert.Empty(t, s.list("runs"))
}

func TestAFolderThatHoldsARunIsRefused(t *testing.T) {
	s := newShell(t)
	s.write("t.csv", flowers(30))
	s.write("mine/notes.txt", "keep me")
	assert.Contains(t, s.ok("--data t.csv --out mine").stderr, "name it with --label")
	saved := s.read("mine/model.safetensors")
	s.fails("--data t.csv --seed 2 --out mine", 1, "already holds a run")
	assert.Equal(t, saved, s.read("mine/model.safetensors"))
	assert.Equal(t, "keep me", s.read("mine/notes.txt"))
	s.fails("export mine --onnx mine/model.safetensors", 2, "will not put ONNX")

	s.write("other/metrics.jsonl", "someone else's")
	s.fails("--data t.csv --out other", 1, "already holds a run")
	assert.Equal(t, "someone else's", s.read("other/metrics.jsonl"))
}

func TestATableFromTrainingToAnswers(t *testing.T) {
	s := newShell(t)
	s.write("t.csv", flowers(90))
	done := s.last("--data t.csv --out run")
	assert.NotContains(t, done, "test_accuracy")
	assert.Equal(t, 1.0, done["validation_accuracy"])
	assert.Equal(t, 90.0, done["refit_rows"])
	assert.Contains(t, s.ok("--data t.csv").stdout, "then on all 90 rows")
	for _, flag := range []string{"--validation 0.1", "--steps 10", "--lr 0.1", "--init run"} {
		assert.NotContains(t, s.last("--data t.csv "+flag), "refit_rows", flag)
	}
	assert.NotContains(t, s.read("run/report.html"), "<b>iris")
	s.fails("eval run", 2, "--data")
	assert.Equal(t, 1.0, s.last("eval run --data t.csv")["accuracy"])

	s.write("new.csv", "colour,id,size\nred,a,0.3\nblue,@b,0.5\nblue,c,4.2\n")
	assert.Regexp(t, `^a\t-1\t\d+\.\d\d%\n@b\t=rose\(\)\t`, s.ok("predict run new.csv").stdout)
	assert.Equal(t, "Id,Kind\na,-1\n'@b,'=rose()\nc,<b>iris</b>\n", s.ok("predict run new.csv --csv --header Id,Kind").stdout)
	assert.Regexp(t, `^input,label,probability,label_2,probability_2\na,-1,0\.\d+,'=rose\(\),0\.\d+\n`, s.ok("predict run new.csv --csv --top 2").stdout)

	s.stdin = "size,colour\n4.2,blue\n"
	answer := s.last("predict run -")
	assert.Equal(t, []any{"1", "<b>iris</b>"}, []any{answer["input"], answer["label"]})
	assert.Len(t, answer["probabilities"], 3)
	assert.Len(t, s.last("predict run - --top 2")["probabilities"], 2)

	s.ok("export run --onnx run.onnx")
	assert.Contains(t, s.read("run.onnx"), `"colour=red"`)
	assert.Equal(t, 1.0, s.last("--data t.csv --init run --steps 1 --lr 1e-6")["validation_accuracy"])
}

func TestARunIsNamedForItsLayers(t *testing.T) {
	s := newShell(t)
	s.ok("--layers conv:2x3,pool:7 --steps 1 --validation 10")
	assert.NotContains(t, s.ok("--init runs/convnet-1 --steps 1 --validation 10").stderr, "mlp")
	assert.Equal(t, []string{"convnet-1", "convnet-2"}, s.list("runs"))
}

func TestSweepRanksAndSavesTheBest(t *testing.T) {
	s := newShell(t)
	events := s.events("sweep --lr 0.001,1e38,0.3 --seed 1,2 --steps 200")
	require.Len(t, events, 1+6+1)
	best, done := events[1], events[7]
	assert.Subset(t, best, map[string]any{"event": "result", "lr": 0.3, "validation_accuracy": done["validation_accuracy"]})
	assert.Contains(t, events[6]["error"], "stopped being finite")
	assert.Equal(t, done["test_accuracy"], s.last("eval " + done["model"].(string))["accuracy"])
	assert.Regexp(t, `rank +lr +accuracy +loss\n +1 +0.3 `, s.ok("sweep --lr 0.001,0.3 --steps 200").stdout)
}

func TestAFailedReportDoesNotLoseTheModel(t *testing.T) {
	s := newShell(t)
	cmd := s.command("--steps 3000 --eval-every 1 --validation 10 --out run --json") // more than a pipe holds, so it waits
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	require.NoError(t, cmd.Start())
	_, err = stdout.Read(make([]byte, 1))
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Join(s.dir, "run", "report.html", "in the way"), 0o777))
	require.NoError(t, stdout.Close(), "nor does a reader that leaves")
	require.Error(t, cmd.Wait())
	assert.Contains(t, stderr.String(), "the model is saved, but not its report")
	assert.InDelta(t, 0.92, s.last("eval run")["accuracy"], 0.01)
}

func TestDevicesParityAndHelp(t *testing.T) {
	s := newShell(t)
	assert.Regexp(t, `cuda +unusable .*\n +cpu +ready .*\n +reference +ready`, s.ok("devices").stdout)
	report := s.ok("parity --device cpu --quick").stdout
	for _, row := range []string{"matmul", "bias-add", "softmax", "cross-entropy", "sgd-update", "preset cnn", "whole run"} {
		assert.Regexp(t, `\n`+row+` +\d+ +\S+ +ok\n`, report)
	}
	assert.Contains(t, s.ok("--help").stdout, "Examples:")
	assert.Contains(t, s.ok("--version").stdout, "CPU only")
	assert.Contains(t, s.ok("completion bash").stdout, "complete ")
	assert.Contains(t, s.ok("__complete --optimizer a").stdout, "adamw")
}
