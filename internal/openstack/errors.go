package openstack

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/gophercloud/gophercloud/v2"
)

// Kind is what an error means for the caller.
type Kind int

// The kinds of Error.
const (
	// Unreachable covers everything that is not an answer from the service:
	// network faults, timeouts, 5xx, 429, garbage, and a proxy's error pages.
	Unreachable Kind = iota
	// Refused is a login that failed, or a token that may not do this.
	Refused
	// Untrusted is a server certificate that failed verification.
	Untrusted
	// NoEndpoint is a service that the catalog lacks.
	NoEndpoint
	// NotFound is the service's own answer that it has no such object in this project.
	NotFound
	// Busy is a write that came while the object was changing. It can be sent again.
	Busy
	// Rejected is a request that the service understood, and did not carry out.
	Rejected
)

// Error is a failed call. Its text holds no secret, and stays the same for as
// long as the cause does, so that Events made from it can be deduplicated.
type Error struct {
	Kind Kind
	// Status is the HTTP status, or 0 if there was no answer.
	Status int
	// Type is the service's name for the fault, such as RoutesExhausted, if it gave one.
	Type    string
	Message string
	// Hints are configuration warnings that could explain the failure.
	Hints []string
}

func (e *Error) Error() string {
	if len(e.Hints) == 0 {
		return e.Message
	}
	return fmt.Sprintf("%s (note: %s)", e.Message, strings.Join(e.Hints, "; "))
}

// Is reports whether err is an Error of the kind.
func Is(err error, kind Kind) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Kind == kind
}

// classify turns an SDK error into an Error. The SDK's text is not kept, since it can quote a whole answer.
func (c *Client) classify(ctx context.Context, svc service, endpoint string, err error, token string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	who := fmt.Sprintf("%s at %s", svc.name, displayURL(endpoint))
	clean := func(text string) string { return cleanText(text, string(c.cfg.Credentials.Secret), token) }

	if answer, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		return c.classifyAnswer(svc, who, answer, clean)
	}
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &Error{Kind: Untrusted, Hints: c.cfg.TLS.Hints,
			Message: fmt.Sprintf("the certificate of %s %s", who, clean(describeCertificate(failure)))}
	}
	if lacksDomain(err) {
		return &Error{Kind: Refused, Hints: c.cfg.Credentials.Hints,
			Message: who + " needs the domain of the user and of the project; set domain-name"}
	}
	p, _ := ctx.Value(purposeKey{}).(purpose)
	return &Error{Kind: Unreachable, Message: fmt.Sprintf("no usable answer from %s: %s", who, clean(c.describeFault(err, p)))}
}

func (c *Client) classifyAnswer(svc service, who string, answer gophercloud.ErrUnexpectedResponseCode, clean func(string) string) *Error {
	status := answer.Actual
	e := &Error{Kind: Unreachable, Status: status, Message: fmt.Sprintf("%s answered %d %s", who, status, http.StatusText(status))}

	name, message := parseFault(svc, answer.Body)
	e.Type = name
	isLoginFault := svc == keystone && name != "" && (status == http.StatusBadRequest || status == http.StatusNotFound)
	isClientError := status < 500 && status != http.StatusTooManyRequests
	canReject := svc != nova && svc != keystone
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden && name != "", isLoginFault:
		e.Kind = Refused
		e.Hints = c.cfg.Credentials.Hints
	case status == http.StatusNotFound && deniesObject(svc, name, message):
		e.Kind = NotFound
	case svc == neutron && status == http.StatusPreconditionFailed:
		e.Kind = Busy
	case svc == octavia && status == http.StatusConflict && isLocked.MatchString(message):
		e.Kind = Busy
	case canReject && name != "" && (isClientError || status == http.StatusNotImplemented):
		e.Kind = Rejected
	case name == "" && isClientError:
		e.Message += ", but not in the API's format; a proxy or a wrong URL is the usual cause"
	}
	// Keystone's schema errors quote the request, re-escaped past recognition.
	quotesLogin := svc == keystone && (e.Kind != Refused || status == http.StatusBadRequest)
	if message != "" && !quotesLogin {
		e.Message += ": " + clean(message)
	}
	return e
}

// Octavia has no names for its faults, so only their text tells them apart.
var (
	isLocked  = regexp.MustCompile(`is immutable|^Invalid state`)
	isMissing = regexp.MustCompile(`^[A-Za-z0-9 ]+ \S+ not found`)
)

// deniesObject tells a 404 for an object from one for a path, which says nothing of objects.
func deniesObject(svc service, name, message string) bool {
	switch svc {
	case nova:
		return name == "itemNotFound"
	case neutron:
		return strings.HasSuffix(name, "NotFound") && name != "HTTPNotFound"
	case octavia:
		return isMissing.MatchString(message)
	}
	return svc == barbican && name != ""
}

// parseFault reads an error body. The name is empty if it is not the service's own.
func parseFault(svc service, body []byte) (name, message string) {
	if svc == octavia || svc == barbican {
		var fault struct{ Faultcode, Faultstring, Title, Description string }
		_ = json.Unmarshal(body, &fault) // Anything else leaves it empty.
		if svc == octavia {
			return fault.Faultcode, fault.Faultstring
		}
		return fault.Title, fault.Description
	}
	var faults map[string]struct{ Type, Message string }
	if json.Unmarshal(body, &faults) != nil || len(faults) != 1 {
		return "", ""
	}
	for name, fault := range faults {
		if fault.Message != "" {
			return cmp.Or(fault.Type, name), fault.Message
		}
	}
	return "", ""
}

func lacksDomain(err error) bool {
	_, ofUser := errors.AsType[gophercloud.ErrDomainIDOrDomainName](err)
	_, ofProject := errors.AsType[gophercloud.ErrScopeDomainIDOrDomainName](err)
	return ofUser || ofProject
}

func describeCertificate(failure *tls.CertificateVerificationError) string {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](failure.Err); ok && invalid.Reason == x509.Expired {
		const day = "2006-01-02"
		return fmt.Sprintf("is valid only from %s to %s", invalid.Cert.NotBefore.Format(day), invalid.Cert.NotAfter.Format(day))
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](failure.Err); ok && len(failure.UnverifiedCertificates) > 0 {
		last := failure.UnverifiedCertificates[len(failure.UnverifiedCertificates)-1]
		return fmt.Sprintf("is issued by %q, which is not trusted", last.Issuer.String())
	}
	return "is not accepted: " + failure.Err.Error()
}

// describeFault puts a network fault in words. It leaves out what differs between
// tries, such as local ports.
func (c *Client) describeFault(err error, p purpose) string {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Sprintf("the name %q does not resolve", dns.Name)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "the answer was cut short"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		if op.Op == "proxyconnect" {
			return "the proxy cannot be reached"
		}
		return op.Err.Error()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		if p.isWrite {
			return fmt.Sprintf("timed out after %s", writeTimeoutFactor*c.cfg.RequestTimeout)
		}
		return fmt.Sprintf("timed out after %s", c.cfg.RequestTimeout)
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return "the answer is not JSON; a proxy or a wrong URL is the usual cause"
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err.Error()
	}
	return err.Error()
}

// cleanText makes text from the cloud fit for a log line or an Event.
func cleanText(text string, secrets ...string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	const most = 200
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	if len(runes) > most {
		// Neutron puts the reason after a long quotation.
		runes = slices.Concat(runes[:most/2], []rune("..."), runes[len(runes)-most/2:])
	}
	return strings.TrimSuffix(string(runes), ".")
}

// displayURL drops the parts of a URL that can hold credentials.
func displayURL(raw string) string {
	u, err := url.Parse(raw)
	if err != nil {
		return "an invalid URL"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}
