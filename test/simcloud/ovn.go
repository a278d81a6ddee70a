package simcloud

import (
	"net/http"
	"slices"
)

// The simulator's ovn provider has the defects of several releases at once. A client cannot tell which one it is talking to.

var unsupportedByOVN = octaviaError(http.StatusNotImplemented, "Provider 'ovn' does not support a requested option.")

func isOVN(lb object) bool { return lb["provider"] == "ovn" }

// fitsOVN reports whether the provider takes an object. It takes backup members and session persistence, and ignores them.
func fitsOVN(table string, o object) bool {
	isL4 := Text(o, "protocol") == transportOf(o)
	switch table {
	case "listeners":
		return isL4 && len(Texts(o, "allowed_cidrs")) == 0
	case "pools":
		return isL4 && o["lb_algorithm"] == "SOURCE_IP_PORT"
	case "members":
		return o["monitor_port"] == nil
	case "healthmonitors":
		return o["type"] == "TCP" || o["type"] == "UDP-CONNECT"
	}
	return true
}

// sticksOnOVN reports whether a write adds a listener beside a monitor, which provider 3.0.0 may never finish.
func (c *Cloud) sticksOnOVN(call *octaviaCall, lb object) bool {
	if !isOVN(lb) || call.table != "listeners" || call.Method != http.MethodPost {
		return false
	}
	return slices.ContainsFunc(c.where("pools", "loadbalancer_id", lb["id"]), func(pool object) bool {
		return len(c.where("healthmonitors", "pool_id", pool["id"])) > 0
	})
}
