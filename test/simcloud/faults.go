package simcloud

import (
	"io"
	"net/http"
	"slices"
	"strings"
)

// Fault spoils the answers to some requests.
type Fault struct {
	// Path selects the requests whose path contains it.
	Path string
	// Method, if set, selects by that. OnlyWrites selects every request that changes something.
	Method     string
	OnlyWrites bool
	// After is how many of them it lets by first.
	After int
	// Times is how many requests it affects, or 0 for all until it is removed.
	Times int

	// Status, if set, is answered in place of the service, with Header and Body.
	Status int
	Header http.Header
	Body   string
	// Hangs leaves requests unanswered for good, even once the fault is removed.
	Hangs bool
	// Truncates cuts the service's answer in half.
	Truncates bool
	// IsCarriedOut lets the service do its work before Status or Hangs hides that.
	IsCarriedOut bool
}

// Bodies for faults.
const (
	ProxyPage        = "<html><body><h1>No route to the service</h1></body></html>"
	OctaviaRefusal   = `{"faultcode": "Client", "faultstring": "Validation failure: refused by the test.", "debuginfo": null}`
	ProjectBusy      = `{"faultcode": "Server", "faultstring": "Project busy.  Unable to lock the project.  Please try again.", "debuginfo": null}`
	KeystoneNotFound = `{"error": {"code": 404, "title": "Not Found", "message": "The resource could not be found."}}`
)

// Inject adds a fault, and returns a function that removes it.
func (c *Cloud) Inject(f Fault) (remove func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = append(c.faults, &f)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.removeFault(&f)
	}
}

func (c *Cloud) removeFault(f *Fault) {
	c.faults = slices.DeleteFunc(c.faults, func(other *Fault) bool { return other == f })
}

func (c *Cloud) faultFor(r Request) *Fault {
	for _, f := range c.faults {
		if !strings.Contains(r.Path, f.Path) || f.Method != "" && f.Method != r.Method || f.OnlyWrites && !r.IsWrite() {
			continue
		}
		f.After--
		if f.After >= 0 {
			continue
		}
		f.Times--
		if f.Times == 0 {
			c.removeFault(f)
		}
		return f
	}
	return nil
}

// intercept reports whether the fault took the service's place.
func (f *Fault) intercept(w http.ResponseWriter, r *http.Request) bool {
	switch {
	case f.Hangs:
		<-r.Context().Done()
	case f.Status != 0:
		for name, values := range f.Header {
			w.Header()[name] = values
		}
		w.WriteHeader(f.Status)
		_, _ = io.WriteString(w, f.Body) //nolint:gosec // A test wrote it, and no browser reads it.
	default:
		return false
	}
	return true
}
