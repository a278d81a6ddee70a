// Package manual reads the pages of the manual and their fenced blocks, for the tests that hold them to the product.
package manual

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Block is a fenced block of a page.
type Block struct {
	// Page is the path from the top of the source tree, and Line is that of the opening fence.
	Page string
	Line int
	// Section is the last heading before the block.
	Section  string
	Language string
	Text     string
}

func (b Block) String() string { return fmt.Sprintf("%s:%d", b.Page, b.Line) }

var (
	pagePath = regexp.MustCompile(`^(docs/.*|hack/openstack-lab/README|[^/]*)\.md$`)
	fence    = regexp.MustCompile("^( *)```(\\w*)$")
	heading  = regexp.MustCompile(`^#+ (.*)$`)
)

// Blocks returns the blocks of all the pages under the top of a source tree, in order.
func Blocks(tb testing.TB, root string) (blocks []Block) {
	tb.Helper()
	tree := os.DirFS(root)
	require.NoError(tb, fs.WalkDir(tree, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !pagePath.MatchString(path) {
			return err
		}
		content, err := fs.ReadFile(tree, path)
		if err != nil {
			return err
		}
		found, err := parse(path, string(content))
		blocks = append(blocks, found...)
		return err
	}))
	return blocks
}

func parse(page, content string) (blocks []Block, _ error) {
	var (
		open            *Block
		section, indent string
	)
	for i, line := range strings.Split(content, "\n") {
		marks := fence.FindStringSubmatch(line)
		switch {
		case open != nil && line == indent+"```":
			blocks = append(blocks, *open)
			open = nil
		case open != nil:
			open.Text += strings.TrimPrefix(line, indent) + "\n"
		case marks != nil:
			indent = marks[1]
			open = &Block{Page: page, Line: i + 1, Section: section, Language: marks[2]}
		case heading.MatchString(line):
			section = heading.FindStringSubmatch(line)[1]
		}
	}
	if open != nil {
		return nil, fmt.Errorf("the block at %s is not closed", open)
	}
	return blocks, nil
}

var hereDocument = regexp.MustCompile(`<<-?['"]?(\w+)['"]?`)

// script splits a shell block into its commands, with continued lines joined, and the texts of its here-documents.
func (b Block) script() (lines, documents []string) {
	var end, document string
	for line := range strings.Lines(b.Text) {
		line = strings.TrimSuffix(line, "\n")
		switch {
		case end != "" && line == end:
			documents = append(documents, document)
			end = ""
			document = ""
			continue
		case end != "":
			document += line + "\n"
			continue
		case len(lines) > 0 && strings.HasSuffix(lines[len(lines)-1], `\`):
			lines[len(lines)-1] = strings.TrimSuffix(lines[len(lines)-1], `\`) + line
		default:
			lines = append(lines, line)
		}
		if match := hereDocument.FindStringSubmatch(line); match != nil {
			end = match[1]
		}
	}
	return lines, documents
}

// Files returns what a block has the reader put in files or pipe to a command: its own text, or a shell block's here-documents.
func (b Block) Files() []string {
	if b.Language != "sh" {
		return []string{b.Text}
	}
	_, documents := b.script()
	return documents
}

var (
	token      = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'|;&<>()])+|[|;&<>()]`)
	assignment = regexp.MustCompile(`^\w+=`)
	unquote    = strings.NewReplacer(`"`, "", `'`, "")
	// leadIns are the words that a command can follow. "--" is kubectl's.
	leadIns = []string{"sudo", "--", "do", "then", "if", "until", "while", "{", "!"}
)

// Calls returns the arguments of each call of a program, in a shell block or after a "$ " in a transcript. Variables are not expanded.
func (b Block) Calls(program string) (calls [][]string) {
	for _, line := range b.commandLines() {
		for _, words := range simpleCommands(line) {
			for i, word := range words {
				isCommand := i == 0 || slices.Contains(leadIns, words[i-1]) || assignment.MatchString(words[i-1])
				if isCommand && (word == program || strings.HasSuffix(word, "bin/"+program)) {
					calls = append(calls, words[i+1:])
				}
			}
		}
	}
	return calls
}

func (b Block) commandLines() (commands []string) {
	lines, _ := b.script()
	if b.Language == "sh" {
		return lines
	}
	for _, line := range lines {
		if command, hasPrompt := strings.CutPrefix(line, "$ "); hasPrompt {
			commands = append(commands, command)
		}
	}
	return commands
}

const shellOperators = "|;&<>()"

// simpleCommands splits a line at the shell's operators, and each part into words.
func simpleCommands(line string) (commands [][]string) {
	var words []string
	for _, word := range token.FindAllString(line, -1) {
		if strings.HasPrefix(word, "#") {
			break
		}
		if strings.Contains(shellOperators, word) {
			commands = append(commands, words)
			words = nil
			continue
		}
		words = append(words, unquote.Replace(word))
	}
	return append(commands, words)
}
