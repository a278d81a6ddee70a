package openstack

import (
	"cmp"
	"encoding/json"
	"html"
	"regexp"
	"strings"
)

// format is a way in which OpenStack writes an error. A service can answer in
// another's: it passes refusals on, and some clouds serve Octavia's API from Neutron.
type format int

const (
	unknownFormat  format = iota
	novaFormat            // {"itemNotFound": {"message": "..."}}
	keystoneFormat        // {"error": {"message": "..."}}
	neutronFormat         // {"NeutronError": {"type": "...", "message": "..."}}
	wsmeFormat            // {"faultcode": "Client", "faultstring": "..."}, from Octavia
	pecanFormat           // {"title": "...", "description": "..."}, from Barbican and from Octavia's routing
	webobFormat           // JSON, HTML or plain text, from any service's middleware
)

// fault is the body of an error. Its text is as the cloud sent it, and may hold secrets.
type fault struct {
	format format
	// name is set in the formats of Nova and Neutron.
	name    string
	message string
}

var (
	webobText = regexp.MustCompile(`(?s)^\d{3} [\w -]+\n\n(.*)$`)
	webobHTML = regexp.MustCompile(`(?s)^<html>\n <head>\n  <title>\d{3} [\w -]+</title>\n </head>\n <body>\n  <h1>[\w -]+</h1>\n(.*)</body>\n</html>\s*$`)
	faultName = regexp.MustCompile(`^\w{1,64}$`)
)

// parseFault returns the zero fault for a body in none of OpenStack's formats, and for
// one that was cut at the limit, which could end in half a secret.
func parseFault(body []byte) fault {
	if len(body) > maxErrorSize {
		return fault{}
	}
	if match := webobText.FindSubmatch(body); match != nil {
		return webobFault(string(match[1]), "\n\n")
	}
	if match := webobHTML.FindSubmatch(body); match != nil {
		f := webobFault(string(match[1]), "<br /><br />")
		f.message = html.UnescapeString(f.message)
		return f
	}
	var flat struct{ Faultcode, Faultstring, Title, Description, Message, NeutronError string }
	_ = json.Unmarshal(body, &flat) // Whatever is not such a string stays empty.
	switch {
	case flat.Faultcode != "":
		return fault{format: wsmeFormat, message: flat.Faultstring}
	case flat.Title != "" && flat.Message != "":
		return webobFault(flat.Message, "<br /><br />")
	case flat.Title != "":
		return fault{format: pecanFormat, message: flat.Description}
	case flat.NeutronError != "":
		return fault{format: neutronFormat, message: flat.NeutronError}
	}
	return parseNestedFault(body)
}

// webobFault keeps the detail of a text. The stock explanation before it counts only if there is none.
func webobFault(text, separator string) fault {
	explanation, detail, _ := strings.Cut(text, separator)
	return fault{format: webobFormat, message: cmp.Or(strings.TrimSpace(detail), strings.TrimSpace(explanation))}
}

// parseNestedFault reads the formats that have the message in an object, under their only key.
func parseNestedFault(body []byte) fault {
	var nested map[string]struct{ Type, Message string }
	if json.Unmarshal(body, &nested) != nil || len(nested) != 1 {
		return fault{}
	}
	for key, inner := range nested {
		switch {
		case inner.Message == "":
		case key == "error":
			return fault{format: keystoneFormat, message: inner.Message}
		case key == "NeutronError":
			return fault{format: neutronFormat, name: faultName.FindString(inner.Type), message: inner.Message}
		case faultName.MatchString(key):
			return fault{format: novaFormat, name: key, message: inner.Message}
		}
	}
	return fault{}
}
