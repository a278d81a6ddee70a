package openstack

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// The most characters of the cloud's text that go in an Error's Message, and in its Said.
const (
	maxQuotedLength = 200
	maxSaidLength   = 2000
)

// requestIDs is what Neutron's client adds to a message that Octavia passes on. It differs at each try.
var requestIDs = regexp.MustCompile(`\s*Neutron server returns request_ids: \[[^\]]*\]`)

// cleanText makes text from the cloud fit for a log line or an Event, but for its length.
func cleanText(text string, secrets ...string) string {
	text = requestIDs.ReplaceAllString(redact(text, secrets), "")
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	// Cleaning can bring the parts of a secret together.
	text = redact(strings.Join(words, " "), secrets)
	return strings.TrimSuffix(text, ".")
}

func redact(text string, secrets []string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}

// shorten cuts out the middle of a long text, since Neutron puts the reason after a long quotation.
func shorten(text string, most int) string {
	runes := []rune(text)
	if len(runes) > most {
		runes = slices.Concat(runes[:most/2], []rune("..."), runes[len(runes)-most/2:])
	}
	return string(runes)
}

// beforeQuotation returns a text up to where it could begin to quote a request.
func beforeQuotation(text string) string {
	if i := strings.IndexAny(text, `:'"{[(`); i >= 0 {
		return strings.TrimRight(text[:i], " .")
	}
	return text
}

// displayURL drops the parts of a URL that can hold credentials.
func displayURL(raw string) string {
	u, err := url.Parse(raw)
	if err != nil {
		return "an invalid URL"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}
