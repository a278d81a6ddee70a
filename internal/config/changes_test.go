package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRisksAfter(t *testing.T) {
	isolate(t)
	const (
		lb       = "[LoadBalancer]\n"
		isolated = lb + "isolate-namespaces\n[LoadBalancerNamespace \"a\"]\nallow-id=1\n"
		class    = "[LoadBalancerClass \"a\"]\n"
	)
	// Each risk is part of a Setting. backRisk is that of undoing the change.
	for _, c := range []struct{ before, after, risk, backRisk string }{
		{"", "password=new\n" + lb + "monitor-delay=9s", "", ""},
		{"", "region=b", "region", "region"},
		{"", "tenant-id=p2", "the project", "the project"},
		{"", "tls-insecure=true", "tls-insecure is now on", ""},
		{"", "[Networking]\ninternal-network-name=a", "[Networking]", "[Networking]"},
		{"", "[Networking]\naddress-sort-order=10.0.0.0/8", "", ""},
		{"[Nodes]\nunmanaged-selector=metal", "", "unmanaged-selector", ""},
		{"", "[Nodes]\nout-of-service", "out-of-service is now on", ""},
		{lb + "manage-security-groups", "", "manage-security-groups is now off", "manage-security-groups is now on"},
		{lb + "internal-lb", "", "internal-lb is now off", "internal-lb is now on"},
		{lb + "create-monitor", "", "create-monitor", ""},
		{"", lb + "create-monitor=false", "create-monitor", ""},
		{lb + "default-tls-container-ref=a", "", "is now empty", "is now set"},
		{lb + "default-tls-container-ref=a", lb + "default-tls-container-ref=b", "", ""},
		{"", lb + "node-selector=a", "node-selector", "node-selector"},
		{"", lb + "member-subnet-id=a", "member-subnet-id", "member-subnet-id"},
		{class, class + "subnet-id=a", "subnet-id", "subnet-id"},
		{class, "", "is gone", ""},
		{"", lb + "max-shared-lb=3", "max-shared-lb", ""},
		{isolated, "", "isolate-namespaces is now off", ""},
		{isolated, isolated + "allow-id=2", `"a"] allows more`, ""},
		{isolated, isolated + "allow-ip=192.0.2.1", `"a"] allows more`, ""},
		{isolated, isolated + "allow-tls-ref=r", `"a"] allows more`, ""},
		{isolated, isolated + "[LoadBalancerNamespace \"*\"]\ntrusted", `"*"] allows more`, ""},
		{isolated + class, isolated + class + "floating-network-id=a", "names other networks", ""},
		{"[Route]\nrouter-id=a", "", "router-id", ""},
	} {
		before, after := mustLoad(t, minimal+c.before), mustLoad(t, minimal+c.after)
		check := func(risks []Risk, want string) {
			if want == "" {
				assert.Empty(t, risks, "%+v", c)
			} else if assert.Len(t, risks, 1, "%+v", c) {
				assert.Contains(t, risks[0].Setting, want)
			}
		}
		check(after.RisksAfter(before), c.risk)
		check(before.RisksAfter(after), c.backRisk)
		check(mustLoad(t, minimal+c.before).RisksAfter(before), "")
	}
}
