package openstack

import (
	"net/http"
	"regexp"
	"strings"
)

// relayed is what Octavia puts before a refusal of Neutron's or of a provider's, which it can pass on as a 500.
const relayed = `(Provider '[^']*' reports error: |Error creating neutron port on network \S+ due to )`

// Octavia has no names for its faults, and drops Neutron's, so only their text tells them apart.
// A message can quote a user's value, which is why these match from its start.
var (
	saysOverQuota   = regexp.MustCompile(`^` + relayed + `?Quota (has been met|exceeded)`)
	saysProjectBusy = regexp.MustCompile(`^Project busy`)
	saysLocked      = regexp.MustCompile(`^([A-Za-z0-9 ]+ \S+ is immutable|Invalid state)`)
	saysMissing     = regexp.MustCompile(`^[A-Za-z0-9 ]+ \S+ not found`)
	saysNoVIP       = regexp.MustCompile(`^` + relayed +
		`(IP address \S+ (already allocated|is not a valid IP)|No more IP addresses available|Port security must be enabled)`)
	// Neutron names the rule of the action, and then that of each guarded attribute in the request.
	saysAttributeForbidden = regexp.MustCompile(`^\(+rule:\w+ and \(*rule:\w+:\w+.* disallowed by policy`)
)

// kindOf decides what an answer means, from its status and from what it says.
func kindOf(svc service, status int, f fault) Kind {
	switch {
	case status == http.StatusUnauthorized:
		return Refused
	case svc == neutron && status == http.StatusPreconditionFailed:
		return Busy
	case f.format == unknownFormat, status < http.StatusBadRequest, status == http.StatusTooManyRequests:
		return Unreachable
	case svc == keystone:
		return kindOfFailedLogin(status, f)
	case f.name == "OverQuota", saysOverQuota.MatchString(f.message):
		return OverQuota
	case status == http.StatusForbidden && saysAttributeForbidden.MatchString(f.message):
		return Rejected
	case status == http.StatusForbidden:
		return Refused
	case status == http.StatusNotFound:
		return kindOfNotFound(svc, f)
	case svc == nova:
		return Unreachable // It is only read, and with no value of a user's.
	case svc == octavia && status == http.StatusConflict && saysLocked.MatchString(f.message):
		return Busy
	case isProjectBusy(status, f):
		return Busy
	case status < http.StatusInternalServerError, status == http.StatusNotImplemented, saysNoVIP.MatchString(f.message):
		return Rejected
	}
	return Unreachable
}

// isProjectBusy recognizes the 503 with which Octavia says that it could not lock the project's quotas, and made nothing.
func isProjectBusy(status int, f fault) bool {
	return status == http.StatusServiceUnavailable && saysProjectBusy.MatchString(f.message)
}

// kindOfFailedLogin counts a 404 as a refusal, since that is Keystone's answer to an unknown application credential.
func kindOfFailedLogin(status int, f fault) Kind {
	switch {
	case status == http.StatusForbidden:
		return Refused
	case f.format == keystoneFormat && (status == http.StatusBadRequest || status == http.StatusNotFound):
		return Refused
	}
	return Unreachable
}

// kindOfNotFound is NotFound only for the service's own word about an object. A 404 for
// a path says nothing of objects, and nor does one in another service's format.
func kindOfNotFound(svc service, f fault) Kind {
	namesNeutronObject := f.format == neutronFormat && strings.HasSuffix(f.name, "NotFound") && f.name != "HTTPNotFound"
	switch {
	case svc == nova && f.format == novaFormat && f.name == "itemNotFound":
		return NotFound
	case svc == neutron && namesNeutronObject:
		return NotFound
	case svc == octavia && (f.format == wsmeFormat || f.format == pecanFormat) && saysMissing.MatchString(f.message):
		return NotFound
	case svc == barbican && f.format == pecanFormat && strings.Contains(strings.ToLower(f.message), "not found"):
		return NotFound
	case svc == neutron && f.format == neutronFormat:
		return Rejected
	case svc == octavia && (f.format == wsmeFormat || namesNeutronObject):
		return Rejected
	}
	return Unreachable
}
