package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf16"

	"golang.org/x/term"
)

// escapeUnprintable spells out the characters that a terminal would act on, or would not show.
func escapeUnprintable(text string) string {
	return replaceUnprintable(text, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

func replaceUnprintable(text string, spell func(rune) string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(spell(r))
		}
	}
	return b.String()
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func write(out io.Writer, format string, r result) error {
	p := &printer{out: bufio.NewWriter(out), hasColour: isTerminal(out) && os.Getenv("NO_COLOR") == ""}
	if format == "text" {
		r.print(p)
		return p.out.Flush()
	}
	encoded, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	// The encoder escapes only the first 32 control characters, so escape the others here.
	_, err = io.WriteString(out, replaceUnprintable(string(encoded)+"\n", escapeInJSON))
	return err
}

// escapeInJSON returns a character's JSON escape. It keeps the line breaks of the indentation.
func escapeInJSON(r rune) (escaped string) {
	if r == '\n' {
		return "\n"
	}
	for _, unit := range utf16.Encode([]rune{r}) {
		escaped += fmt.Sprintf(`\u%04x`, unit)
	}
	return escaped
}

// printer is the only way to standard output, and escapes every line.
type printer struct {
	out       *bufio.Writer
	hasColour bool
}

type colour string

const (
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

func (p *printer) line(format string, args ...any) {
	_, _ = p.out.WriteString(escapeUnprintable(fmt.Sprintf(format, args...)) + "\n") // Flush returns the error.
}

// tagged starts a line with a word of our own, in colour.
func (p *printer) tagged(c colour, tag, format string, args ...any) {
	if p.hasColour {
		tag = "\x1b[" + string(c) + "m" + tag + "\x1b[0m"
	}
	_, _ = p.out.WriteString(tag)
	p.line(format, args...)
}

// count returns a number with its noun, such as "2 Nodes".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// progress says what is being done, once that has taken a while.
type progress struct {
	stage      atomic.Pointer[string]
	quit, done chan struct{}
}

func startProgress(out io.Writer) *progress {
	p := &progress{quit: make(chan struct{}), done: make(chan struct{})}
	p.stage.Store(new(""))
	go p.show(out)
	return p
}

// show prints the stage once a second if it has changed. A terminal gets one line
// that is rewritten, and a log gets a line for each change.
func (p *progress) show(out io.Writer) {
	defer close(p.done)
	const eraseLine = "\r\x1b[K"
	format := "%s...\n"
	if isTerminal(out) {
		format = eraseLine + "%s..."
		defer func() { _, _ = io.WriteString(out, eraseLine) }()
	}
	shown := ""
	for {
		select {
		case <-p.quit:
			return
		case <-time.After(time.Second):
		}
		stage := *p.stage.Load()
		if stage != shown {
			shown = stage
			_, _ = fmt.Fprintf(out, format, escapeUnprintable(stage))
		}
	}
}

func (p *progress) set(format string, args ...any) { p.stage.Store(new(fmt.Sprintf(format, args...))) }

// checking is a preview.Progress.
func (p *progress) checking(what string, done, total int) {
	if done == 0 {
		p.set("Checking %s", what)
		return
	}
	p.set("Checking %s: %d of %d", what, done, total)
}

func (p *progress) stop() {
	close(p.quit)
	<-p.done
}
