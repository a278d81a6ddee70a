package config

import (
	"bytes"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"gopkg.in/gcfg.v1"
	"gopkg.in/gcfg.v1/scanner"
	"gopkg.in/gcfg.v1/token"
)

// gcfg defines the dialect of cloud.conf, but stops at the first error, forbids
// underscores and gives no line for a key. So statements are split here, and
// gcfg reads each value.

// statement is a section header or an assignment.
type statement struct {
	at         Position
	section    string
	subsection string
	// key is empty in a header.
	key   string
	value string
	// isBare is set for a key with no "=".
	isBare bool
	// literal is the value as it is written, and comment what follows it from the # or ; on.
	literal, comment string
	// isCommentApart is set if there is a blank before the comment.
	isCommentApart bool
}

const (
	blank       = " \t\r"
	namePattern = `\pL[\pL\p{Nd}_-]*`
)

var (
	headerPattern = regexp.MustCompile(`^\[[ \t\r]*(` + namePattern + `)[ \t\r]*("(?:[^"\\]|\\["\\])+")?[ \t\r]*\][ \t\r]*(?:[#;].*)?$`)
	keyPattern    = regexp.MustCompile(`^(` + namePattern + `)[ \t\r]*(=|[#;]|$)`)
)

// parseStatements returns the well-formed statements and reports the others.
func parseStatements(file string, text []byte, r *report) []statement {
	if !checkEncoding(file, text, r) {
		return nil
	}
	var (
		statements []statement
		header     statement
		hasHeader  bool
		count      int
	)
	for line := 1; len(text) > 0; {
		at := Position{file, line}
		text = bytes.TrimLeft(text, blank)
		first, _, _ := bytes.Cut(text, []byte("\n"))
		length := len(first)

		isStatement := length > 0 && first[0] != '#' && first[0] != ';'
		if isStatement {
			count++
		}
		switch {
		case !isStatement:
		case count > maxKeys:
			r.failOnKeys(at)
			return nil
		case first[0] == '[':
			header = parseHeader(at, first, r)
			hasHeader = true
			if header.section != "" {
				statements = append(statements, header)
			}
		default:
			s := statement{at: at, section: header.section, subsection: header.subsection}
			var err error
			length, err = s.parseAssignment(first, text)
			switch {
			case err != nil:
				r.fail(at, "%v%s", err, pasteHint(first))
			case !hasHeader:
				r.fail(at, "a key comes before any section header, such as [Global]")
			case s.section != "":
				statements = append(statements, s)
			}
		}
		length = min(length+1, len(text))
		line += bytes.Count(text[:length], []byte("\n"))
		text = text[length:]
	}
	return statements
}

func checkEncoding(file string, text []byte, r *report) bool {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			r.fail(Position{file, number}, "the line is not UTF-8 text; save the file as UTF-8")
			return false
		}
	}
	return true
}

// parseHeader returns a statement with no section if the header is malformed.
func parseHeader(at Position, line []byte, r *report) statement {
	match := headerPattern.FindSubmatch(line)
	if match == nil {
		r.fail(at, `malformed section header; write [Name] or [Name "subsection"] on a line of its own%s`, pasteHint(line))
		return statement{}
	}
	s := statement{at: at, section: string(match[1])}
	if quoted := match[2]; len(quoted) > 0 {
		s.subsection = strings.NewReplacer(`\\`, `\`, `\"`, `"`).Replace(string(quoted[1 : len(quoted)-1]))
	}
	return s
}

// parseAssignment reads the assignment that starts text, whose first line is
// line, and returns its length. Backslashes can continue it over more lines.
func (s *statement) parseAssignment(line, text []byte) (int, error) {
	match := keyPattern.FindSubmatch(line)
	if match == nil {
		return len(line), errors.New("expected key = value, a [Section] header or a comment")
	}
	s.key = string(match[1])
	if string(match[2]) != "=" {
		s.isBare = true
		return len(line), nil
	}
	start := len(match[0]) - 1
	length, err := s.parseValue(text[start:])
	if err != nil {
		return continuedLength(text), err
	}
	return start + length, nil
}

// continuedLength returns the length of the first line, with those that backslashes join to it.
func continuedLength(text []byte) int {
	length := 0
	for line := range bytes.Lines(text) {
		content := bytes.TrimSuffix(line, []byte("\n"))
		if !bytes.HasSuffix(bytes.TrimSuffix(content, []byte("\r")), []byte(`\`)) {
			return length + len(content)
		}
		length += len(line)
	}
	return length
}

// parseValue reads from an "=" to the end of the statement.
func (s *statement) parseValue(text []byte) (int, error) {
	errQuoting := errors.New(`unclosed quote or stray backslash; put the value in double quotes, and write \" for " and \\ for \`)

	file := token.NewFileSet().AddFile("", 1, len(text))
	var scan scanner.Scanner
	scan.Init(file, text, nil, scanner.ScanComments)
	scan.Scan()
	_, _, literal := scan.Scan()
	pos, next, comment := scan.Scan()
	if scan.ErrorCount > 0 {
		return 0, errQuoting
	}
	end := file.Offset(pos)

	var parsed struct{ S struct{ V string } }
	if err := gcfg.ReadStringInto(&parsed, "[s]\nv"+string(text[:end])); err != nil {
		return 0, errQuoting
	}
	s.value = parsed.S.V
	s.literal = literal

	if next != token.COMMENT {
		return end, nil
	}
	s.comment = comment
	s.isCommentApart = strings.ContainsRune(blank, rune(text[end-1]))
	return end + len(comment), nil
}
