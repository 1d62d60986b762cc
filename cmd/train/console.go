package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// console is where the program speaks: results to standard output, and the rest to standard error.
type console struct {
	json   bool
	hasRun atomic.Bool

	lock    sync.Mutex
	out     *bufio.Writer
	err     io.Writer
	columns func() int // of the terminal on standard error; nil if there is none
	colour  bool       // standard output may be styled
	status  bool       // a status line is showing
}

func newConsole(stdout, stderr io.Writer) *console {
	c := &console{out: bufio.NewWriterSize(stdout, 64<<10), err: stderr}
	c.colour = isTerminal(stdout) && os.Getenv("NO_COLOR") == ""
	if isTerminal(stderr) {
		c.columns = func() int {
			if width, _, err := term.GetSize(int(stderr.(*os.File).Fd())); err == nil && width > 0 {
				return width
			}
			return 80
		}
	}
	return c
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// printf writes a result as text, unless JSON was asked for.
func (c *console) printf(format string, args ...any) {
	if !c.json {
		fmt.Fprintf(c.out, format, args...)
	}
}

// emit writes a result as a JSON line, if that was asked for.
func (c *console) emit(e event) {
	if c.json {
		_, _ = c.out.Write(e.line()) // flush reports it
	}
}

// flush sends the results written so far, and reports if any could not be.
func (c *console) flush() error {
	c.showStatus("")
	if err := c.out.Flush(); err != nil {
		return fmt.Errorf("writing the output: %w", err)
	}
	return nil
}

// note writes to standard error. Any goroutine may call it.
func (c *console) note(text string) {
	c.showStatus("")
	c.lock.Lock()
	defer c.lock.Unlock()
	fmt.Fprintln(c.err, strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text))
}

// showStatus replaces the terminal's last line, and does nothing without a terminal.
func (c *console) showStatus(line string) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.columns != nil && (c.status || line != "") {
		fmt.Fprintf(c.err, "\r%.*s\x1b[K", c.columns()-1, line)
		c.status = line != ""
	}
}

func (c *console) bold(text string) string {
	if c.colour {
		return "\x1b[1m" + text + "\x1b[0m"
	}
	return text
}

// table lines some rows up in columns. Each character of align is '<' or '>', and the last goes for
// any further columns.
func table(align string, rows [][]string) string {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], utf8.RuneCountInString(printable(cell)))
		}
	}
	var lines []string
	for _, row := range rows {
		line := ""
		for i, cell := range row {
			width := widths[i]
			if align[min(i, len(align)-1)] == '<' {
				width = -width
			}
			line += fmt.Sprintf("  %*s", width, printable(cell))
		}
		lines = append(lines, strings.TrimRight(line, " "))
	}
	return strings.Join(lines, "\n")
}

// printable quotes a user's text if it would move the cursor or break a line.
func printable(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

// count writes a number with commas between its thousands.
func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }
