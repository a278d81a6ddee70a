package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
)

// readText returns a file's text as UTF-8 with no byte-order mark.
// Its errors leave out the path, which the caller reports.
func readText(path string) ([]byte, error) {
	f, err := os.Open(path) //nolint:gosec // The operator chooses the path.
	if err != nil {
		return nil, withoutPath(err)
	}
	defer func() { _ = f.Close() }()

	raw, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, withoutPath(err)
	}
	if len(raw) > maxFileSize {
		return nil, errors.New("the file is larger than 1 MiB, which is the limit")
	}
	return decodeText(raw)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read the file: %w", err)
}

// decodeText undoes what Windows editors do. UTF-16 with no mark shows by the
// zero half of its first character, which in these formats is ASCII.
func decodeText(raw []byte) ([]byte, error) {
	var order unicode.Endianness
	switch {
	case len(raw) < 2:
		return raw, nil
	case raw[0] == 0xff && raw[1] == 0xfe, raw[0] != 0 && raw[1] == 0:
		order = unicode.LittleEndian
	case raw[0] == 0xfe && raw[1] == 0xff, raw[0] == 0 && raw[1] != 0:
		order = unicode.BigEndian
	default:
		return bytes.TrimPrefix(raw, []byte("\ufeff")), nil
	}
	// "echo >>" and Secret tooling append a one-byte newline.
	if len(raw)%2 == 1 {
		raw = bytes.TrimSuffix(raw, []byte("\n"))
	}
	text, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(raw)
	if err != nil || bytes.ContainsRune(text, '\ufffd') {
		return nil, errors.New("the file is damaged UTF-16; save it as UTF-8")
	}
	return text, nil
}

// endsLinesWithCR reports whether text has several lines, and only CR between them.
func endsLinesWithCR(text []byte) bool {
	text = bytes.TrimSpace(text)
	return bytes.ContainsRune(text, '\r') && !bytes.ContainsRune(text, '\n')
}

// pasteHint returns what to add to the syntax error of a line that shows a fault of
// copying from a web page, which is hard to see. It is empty for other lines.
func pasteHint(line []byte) string {
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(line), []byte("```")):
		return "; remove the ``` of Markdown"
	case bytes.ContainsFunc(line, isInvisible):
		return "; the line holds a character that does not show, such as a no-break space"
	default:
		return ""
	}
}
