package config

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A doubt is a way in which a value differs from what its line seems to say. Its
// text takes the key's name, and never holds the value.
type doubt string

const (
	cutByComment  doubt = "%s is cut short by a # or ;, which starts a comment; if that is part of it, put the value in double quotes"
	continued     doubt = `%s goes on into the next line, since this one ends in a backslash; if that is part of it, put the value in double quotes and write \\`
	innerQuotes   doubt = `the double quotes inside %s are removed; to keep them, put the whole value in double quotes and write \" for each`
	lostBackslash doubt = `a backslash before a double quote in %s is removed; put the whole value in double quotes, and write \" for " and \\ for \`
	controlEscape doubt = `\n or \t in %s is read as a line break or a tab; write \\ for a backslash`

	singleQuotes  doubt = "the single quotes around %s count as part of it; remove them, or use double quotes"
	backticks     doubt = "the backticks around %s count as part of it; remove them, or use double quotes"
	curlyQuotes   doubt = `the typographic quotes around %s count as part of it; type plain ones (") in their place`
	doubledQuotes doubt = "%s is quoted twice, and the inner quotes count as part of it"
	invisible     doubt = "%s holds a character that does not show, such as a line break or a no-break space, which counts as part of it"
	placeholder   doubt = "%s looks like a variable or a template, and is used as it stands; nothing is substituted"
	yamlTag       doubt = "%s starts with ! or &, so YAML drops its first word; if that is part of it, put the value in quotes"
)

// doubts returns the ways in which an assignment of a cloud.conf may be misread.
func (s statement) doubts(k key) []doubt {
	var found []doubt
	if s.isCutShort(k.isSecret) {
		found = append(found, cutByComment)
	}
	if k.isBundle {
		return found // It takes escapes and many lines to write one.
	}
	if d := doubtOfLiteral(s.literal); d != "" {
		return append(found, d)
	}
	if d := doubtOfValue(s.value); d != "" {
		return append(found, d)
	}
	return found
}

// isCutShort reports whether the comment looks like the rest of the value.
func (s statement) isCutShort(isSecret bool) bool {
	if s.comment == "" || strings.HasSuffix(s.literal, `"`) {
		return false
	}
	if !s.isCommentApart {
		return true
	}
	// A remark starts with "# ", and a value with "#x".
	words := strings.TrimLeft(s.comment, "#;")
	isRemark := words == "" || strings.ContainsAny(words[:1], blank)
	if s.literal == "" {
		return isSecret || !isRemark
	}
	// Only double quotes hide a # or ;.
	first, _ := utf8.DecodeRuneInString(s.literal)
	isInFalseQuotes := isQuote(first) && doubtOfQuotes(s.literal) == "" && strings.ContainsFunc(s.comment, isQuote)
	return isInFalseQuotes || isSecret && !isRemark
}

// doubtOfLiteral looks for what gcfg takes out of a value, beyond one pair of quotes around it.
func doubtOfLiteral(literal string) doubt {
	isInQuotes := false
	for i := 0; i < len(literal); i++ {
		switch literal[i] {
		case '"':
			if i != 0 && i != len(literal)-1 {
				return innerQuotes
			}
			isInQuotes = !isInQuotes
		case '\\':
			i++
			switch {
			case i == len(literal) || literal[i] == '\n':
				return continued
			case !isInQuotes:
				return lostBackslash
			case literal[i] == 'n' || literal[i] == 't':
				return controlEscape
			}
		}
	}
	return ""
}

var placeholderPattern = regexp.MustCompile(`^(\$\{\w+\}|\$\(.+\)|\$OS_[A-Z_]+|\{\{.+\}\})$`)

// doubtOfValue looks for what stays in a value though it seems not to belong. It suits both formats.
func doubtOfValue(value string) doubt {
	if d := doubtOfQuotes(value); d != "" {
		return d
	}
	if strings.ContainsFunc(value, isInvisible) {
		return invisible
	}
	if placeholderPattern.MatchString(value) {
		return placeholder
	}
	return ""
}

func doubtOfQuotes(value string) doubt {
	first, size := utf8.DecodeRuneInString(value)
	last, _ := utf8.DecodeLastRuneInString(value[size:])
	switch {
	case !isQuote(first) || !isQuote(last):
		return ""
	case first > unicode.MaxASCII || last > unicode.MaxASCII:
		return curlyQuotes
	case first == '`':
		return backticks
	case first == '"':
		return doubledQuotes
	default:
		return singleQuotes
	}
}

// isInvisible leaves out tabs, the CR of CRLF, and the joiners that some scripts and emoji are written with.
func isInvisible(c rune) bool {
	return !unicode.IsPrint(c) && c != '\t' && c != '\r' && !unicode.Is(unicode.Join_Control, c)
}

func isQuote(c rune) bool { return unicode.Is(unicode.Quotation_Mark, c) || c == '`' || c == '´' }
