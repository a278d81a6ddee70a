package cli

import (
	"fmt"

	"github.com/openstack-ccm/openstack-ccm/internal/preview"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

type status string

const (
	passed  status = "ok"
	warning status = "warning"
	failed  status = "failed"
	skipped status = "skipped"
)

var statusColours = map[status]colour{passed: green, warning: yellow, skipped: yellow, failed: red}

// check is one finding. Its JSON is a public interface.
type check struct {
	// Name is the kind of check, and Object what it is about, if there are many.
	Name   string `json:"name"`
	Object string `json:"object,omitempty"`
	Status status `json:"status"`
	// Reason is that of the controller's Event.
	Reason  report.Reason `json:"reason,omitempty"`
	Message string        `json:"message"`
	Remedy  string        `json:"remedy,omitempty"`
}

type checks []check

func (c *checks) add(s status, name, remedy, format string, args ...any) {
	*c = append(*c, check{Name: name, Status: s, Message: fmt.Sprintf(format, args...), Remedy: remedy})
}

func (c *checks) pass(name, format string, args ...any) { c.add(passed, name, "", format, args...) }

func (c *checks) report(s status, name, object string, p *report.Problem) {
	*c = append(*c, check{Name: name, Object: object, Status: s, Reason: p.Reason, Message: p.Cause, Remedy: p.Remedy})
}

func (c *checks) reportFinding(name, object string, finding preview.Finding) {
	if finding.IsFailure {
		c.report(failed, name, object, finding.Problem)
	} else {
		c.report(warning, name, object, finding.Problem)
	}
}

// asWarnings is for failures that may be none of the object's that was asked about.
func (c checks) asWarnings() (warnings checks) {
	for _, one := range c {
		one.Status = warning
		warnings = append(warnings, one)
	}
	return warnings
}

func (c checks) count(s status) int {
	total := 0
	for _, one := range c {
		if one.Status == s {
			total++
		}
	}
	return total
}

func (c checks) hasFailed() bool { return c.count(failed) > 0 }

func (c checks) print(p *printer) {
	for _, one := range c {
		if one.Object != "" {
			one.Message = one.Object + ": " + one.Message
		}
		p.tagged(statusColours[one.Status], fmt.Sprintf("%-8s", one.Status), "%-12s %s", one.Name, one.Message)
		if one.Remedy != "" {
			p.line("%21s%s.", "", one.Remedy)
		}
	}
}

func (c checks) summary() string {
	return fmt.Sprintf("%d failed, %s", c.count(failed), count(c.count(warning), "warning"))
}
