package service

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// This file says which health monitor a port has.

// monitorOf returns the monitor of the Service's port with an index, or nil. healthPort is 0 if that probes the node port.
func (b specBuilder) monitorOf(index int) (_ *model.Monitor, healthPort int) {
	port := b.request.Ports[index]
	set := b.set.ofPorts[index]
	if !b.isMonitored(set, port) {
		return nil, 0
	}
	monitor := &model.Monitor{
		Type:           string(port.Transport),
		Delay:          max(1, int(set.MonitorDelay/time.Second)),
		Timeout:        max(1, int(set.MonitorTimeout/time.Second)),
		MaxRetries:     int(min(max(set.MonitorMaxRetries, 1), 10)),
		MaxRetriesDown: int(min(max(set.MonitorMaxRetriesDown, 1), 10)),
	}
	isUDP := port.Transport == model.UDP
	canSpeakHTTP := !b.site.IsOVN && (!isUDP || b.site.Supports(model.SinceUDPHTTPMonitor))
	switch {
	case set.applicationPath(port) != "" && canSpeakHTTP:
		monitor.Type = monitors.TypeHTTP
		monitor.URLPath = set.applicationPath(port)
		monitor.ExpectedCodes = cmp.Or(set.monitorCodes, "200")
	case isLocal(b.service) && canSpeakHTTP:
		monitor.Type = monitors.TypeHTTP
		monitor.URLPath = "/healthz"
		healthPort = int(b.service.Spec.HealthCheckNodePort)
	case isUDP:
		monitor.Type = monitors.TypeUDPConnect
	}
	return monitor, healthPort
}

func (b specBuilder) isMonitored(set *settings, port model.Port) bool {
	switch {
	case b.site.IsOVN && port.Transport == model.SCTP:
		return false
	case set.annotatedMonitor != nil:
		return *set.annotatedMonitor
	case set.applicationPath(port) != "":
		return true
	case set.CreateMonitor != nil:
		return *set.CreateMonitor
	}
	// On an adopted load balancer, a firewall could block the health port and take every member down.
	return isLocal(b.service) && b.site.IsCreatedByUs
}

// hasPortWithoutMonitorSetting reports whether no setting says if one of the ports is to have a monitor.
func (b specBuilder) hasPortWithoutMonitorSetting() bool {
	for index, port := range b.request.Ports {
		if set := b.set.ofPorts[index]; set.CreateMonitor == nil && set.applicationPath(port) == "" {
			return true
		}
	}
	return false
}

// doMonitorsFindPods reports whether every port has an HTTP monitor. No other kind tells a Node with a pod from one without.
func (b specBuilder) doMonitorsFindPods() bool {
	for index := range b.request.Ports {
		if monitor, _ := b.monitorOf(index); monitor == nil || monitor.Type != monitors.TypeHTTP {
			return false
		}
	}
	return true
}

// applicationPath returns what an HTTP monitor of the application asks a port for, or "" if it is to have none.
func (s *settings) applicationPath(port model.Port) string {
	switch {
	case port.Transport != model.TCP:
		return ""
	case s.monitorPath != nil:
		return *s.monitorPath
	case s.monitorCodes != "":
		return "/"
	}
	return ""
}

func (s *settings) readMonitor(value string) error {
	s.CreateMonitor = new(bool)
	s.annotatedMonitor = s.CreateMonitor
	return boolean(s.CreateMonitor)(value)
}

// Octavia writes the path into HAProxy's configuration as it is, so this leaves out all that has a meaning there.
var monitorPathShape = regexp.MustCompile(`^/([\w.~:@!&()*+,;=?%-][\w.~:@!&()*+,;=?%/-]*)?$`)

func (s *settings) readMonitorPath(value string) error {
	const maxLength = 255 // That of the column in older releases of Octavia.
	if len(value) > maxLength {
		return overLimit(len(value), "characters", maxLength)
	}
	if value != "" && !monitorPathShape.MatchString(value) {
		return errors.New("must be a path such as /healthz, with any space or quote percent-encoded")
	}
	s.monitorPath = &value
	return nil
}

var monitorCodesShape = regexp.MustCompile(`^[1-5]\d\d((,[1-5]\d\d){0,15}|-[1-5]\d\d)$`)

func (s *settings) readMonitorCodes(value string) error {
	value = strings.ReplaceAll(value, " ", "")
	first, last, isRange := strings.Cut(value, "-")
	if value != "" && !monitorCodesShape.MatchString(value) || isRange && first > last {
		return errors.New("must be an HTTP status such as 200, a list of up to 16 such as 200,204, or a range such as 200-299")
	}
	s.monitorCodes = value
	return nil
}
