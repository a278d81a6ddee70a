package openstack

import (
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
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// Kind is what an error means for the caller.
type Kind int

// The kinds of Error.
const (
	// Unreachable covers everything that is neither a yes nor a no from the service:
	// network faults, timeouts, most 5xx, 429, garbage, and a proxy's error pages.
	Unreachable Kind = iota
	// Refused is a login that failed, or a token that may not do this.
	Refused
	// Untrusted is a server certificate that failed verification.
	Untrusted
	// NoEndpoint is a service that the catalog lacks.
	NoEndpoint
	// NotFound is the service's own answer that it has no such object in this project.
	NotFound
	// Busy is a write that came while the object or its project was changing. It can be sent again.
	Busy
	// Rejected is a request that the service understood, and did not carry out.
	// That includes a 403 for one attribute of the request, which a policy keeps for others.
	Rejected
	// OverQuota is a request for more than a quota allows. The Message names the quota.
	OverQuota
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
	// Said is the cloud's own message, or empty. It is as clean as Message, which
	// quotes only 200 characters of it, and is cut at 2,000.
	Said string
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

// IsForbidden reports whether the credentials are valid, but may not do what was asked.
func IsForbidden(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Kind == Refused && e.Status == http.StatusForbidden
}

// WasNotCarriedOut reports whether the cloud answered a request with a no. After any other error, it may have acted.
func WasNotCarriedOut(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && slices.Contains([]Kind{Refused, NoEndpoint, NotFound, Busy, Rejected, OverQuota}, e.Kind)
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
	if c.cfg.IsOneOfSeveral {
		who += fmt.Sprintf(" (cloud %q)", c.cfg.Name)
	}
	secrets := []string{string(c.cfg.Credentials.Secret), token}
	clean := func(text string) string { return shorten(cleanText(text, secrets...), maxQuotedLength) }

	if answer, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		return c.classifyAnswer(svc, who, answer, secrets)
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

func (c *Client) classifyAnswer(svc service, who string, answer gophercloud.ErrUnexpectedResponseCode, secrets []string) *Error {
	status := answer.Actual
	f := parseFault(answer.Body)
	e := &Error{
		Kind:    kindOf(svc, status, f),
		Status:  status,
		Type:    f.name,
		Message: fmt.Sprintf("%s answered %d %s", who, status, http.StatusText(status)),
		Said:    shorten(cleanText(f.message, secrets...), maxSaidLength),
	}
	if e.Kind == Refused {
		e.Hints = c.cfg.Credentials.Hints
	}
	// Keystone's schema errors and tracebacks quote the login, re-escaped past recognition.
	if svc == keystone && (e.Kind != Refused || status == http.StatusBadRequest) {
		e.Said = beforeQuotation(e.Said)
	}
	isClientError := status < http.StatusInternalServerError && status != http.StatusTooManyRequests
	isFromElsewhere := f.format == unknownFormat || status == http.StatusNotFound
	switch {
	case len(answer.Body) > maxErrorSize:
		e.Message += ", with a body over the limit of " + mebibytes(maxErrorSize)
	case e.Kind == Unreachable && isClientError && isFromElsewhere:
		e.Message += ", but not in the API's format; a proxy or a wrong URL is the usual cause"
	}
	if e.Said != "" {
		e.Message += ": " + shorten(e.Said, maxQuotedLength)
	}
	return e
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
