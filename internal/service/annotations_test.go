package service

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

var update = flag.Bool("update", false, "rewrite docs/annotations.md")

const heading = `<!-- "make generate" writes this page from internal/service/annotations.go. -->
# Service annotations

These annotations configure the load balancer of one Service. A name with no slash has the prefix ` + "`" + ownPrefix + "`" + `.
Kubernetes takes only strings as values, so put numbers and booleans in quotes. A value that cannot be read
[freezes the load balancer](load-balancers.md#bad-values).

Where the default is the name of a key, it is the value of that key in [cloud.conf](configuration.md#loadbalancer). The column "Applies" says when a
value takes effect:

- **Live:** a change is applied to the load balancer that exists.
- **Live, by port:** the same, and the annotation can be [set for one port](service-controls.md#set-something-for-one-port).
- **Create:** the value is used when the load balancer or its floating IP is created. A later change moves nothing, unless it can
  [replace the load balancer](guides/replace-a-load-balancer.md).
`

const tableHeading = `
## %s

| Annotation | Example | Default | Applies | Meaning |
|---|---|---|---|---|
`

// sections has the title of each section of the reference, by its first annotation.
var sections = map[string]string{
	internalAnnotation:             "Who can connect",
	cloudAnnotation:                "Clouds and networks",
	ownPrefix + "keep-floatingip":  "The address",
	ownPrefix + "lb-provider":      "The load balancer",
	methodAnnotation:               "Members",
	ownPrefix + "connection-limit": "Connections",
	model.ForwardedForAnnotation:   "HTTP headers, the PROXY protocol and TLS",
	monitorAnnotation:              "Health monitors",
	model.TagsAnnotation:           "Tags",
	ownPrefix + "hostname":         "Status and ownership",
}

func TestTheReferenceIsTheTable(t *testing.T) {
	const page = "../../docs/annotations.md"
	want := heading
	all := new(settings).annotations()
	for _, a := range all {
		if title, isFirst := sections[a.name]; isFirst {
			want += fmt.Sprintf(tableHeading, title)
		}
		want += fmt.Sprintf("| `%s` | %s | %s | %s | %s |\n", strings.TrimPrefix(a.name, ownPrefix), exampleOf(a), a.fallback, a.when, a.meaning)
	}
	if *update {
		require.NoError(t, os.WriteFile(page, []byte(want), 0o644))
	}
	have, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.Equal(t, want, string(have), "run: make generate")
	assert.Len(t, all, 32+3+14, "those of OCCM 1.36, the three for tags, and our own")
}

// examples are the values in the reference. The records that the controller writes have none.
var examples = map[string]string{
	internalAnnotation: "true", v1.AnnotationLoadBalancerSourceRangesKey: "192.0.2.0/24",
	"cloud": "GRA3", "member-clouds": "GRA7,edge", "class": "dmz",
	"subnet-id": "SUBNET-ID", "network-id": "NETWORK-ID", "port-id": "PORT-ID", "member-subnet-id": "SUBNET-ID",
	"floating-network-id": "NETWORK-ID", "floating-subnet-id": "SUBNET-ID", "floating-subnet": "public-*", "floating-subnet-tags": "dmz",
	"keep-floatingip": "true", "ip": "203.0.113.7,2001:db8::7",
	"lb-provider": "ovn", "flavor-id": "FLAVOR-ID", "availability-zone": "az2", "allow-replace": "true", "paused": "true",
	"lb-method": "LEAST_CONNECTIONS", "node-selector": "pool=web", "max-members": "25", "dynamic-members": "false",
	"connection-limit": "1000", "timeout-client-data": "3600000", "timeout-member-connect": "2000", "timeout-member-data": "3600000", "timeout-tcp-inspect": "100",
	"x-forwarded-for": "true", "x-forwarded-proto": "true", "x-forwarded-port": "true", "proxy-protocol": "v2",
	"default-tls-container-ref": "https://HOST/v1/secrets/ID",
	"enable-health-monitor":     "true", "health-monitor-delay": "10", "health-monitor-timeout": "5", "health-monitor-max-retries": "2", "health-monitor-max-retries-down": "2",
	"health-monitor-url-path": "/ready", "health-monitor-expected-codes": "200-299",
	"load-balancer-tags": "team=shop,prod", "listener-tags": "public", "pool-tags": "web",
	"hostname": "shop.example.com", "load-balancer-id": "LOAD-BALANCER-ID", "take-over-from": "OLD-UID",
}

func exampleOf(a annotation) string {
	if example := examples[strings.TrimPrefix(a.name, ownPrefix)]; example != "" {
		return "`" + example + "`"
	}
	return ""
}

func TestEveryAnnotationHasAnExampleThatCanBeRead(t *testing.T) {
	for _, a := range new(settings).annotations() {
		if a.name == addressAnnotation || a.name == model.LocationAnnotation {
			continue
		}
		g := givenWith()
		g.config.LoadBalancerClasses = map[string]*config.LoadBalancerNetworks{"dmz": {}}
		g.service.Annotations[a.name] = strings.Trim(exampleOf(a), "`")
		assert.NotEmpty(t, exampleOf(a), a.name)
		assert.Empty(t, g.settings().faults, a.name)
	}
}
