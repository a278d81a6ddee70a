package openstack_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// The bodies are as OpenStack's source writes them.
func fromNova(name, message string) string {
	return fmt.Sprintf(`{%q: {"code": 400, "message": %q}}`, name, message)
}

func fromKeystone(message string) string {
	return fmt.Sprintf(`{"error": {"code": 400, "message": %q, "title": "Bad Request"}}`, message)
}

func fromNeutron(name, message string) string {
	return fmt.Sprintf(`{"NeutronError": {"type": %q, "message": %q, "detail": ""}}`, name, message)
}

func fromWSME(message string) string {
	return fmt.Sprintf(`{"faultcode": "Client", "faultstring": %q, "debuginfo": null}`, message)
}

func fromPecan(message string) string {
	return fmt.Sprintf(`{"code": 400, "title": "Bad Request", "description": %q}`, message)
}

const stockExplanation = "The server could not comply with the request since it is either malformed or otherwise incorrect."

func fromWebobAsJSON(message string) string {
	return fmt.Sprintf(`{"message": %q, "code": "400 Bad Request", "title": "Bad Request"}`, stockExplanation+"<br /><br />\n"+message+"\n\n")
}

func fromWebobAsText(message string) string {
	return "400 Bad Request\n\n" + stockExplanation + "\n\n " + message + "  "
}

func fromWebobAsHTML(message string) string {
	return "<html>\n <head>\n  <title>400 Bad Request</title>\n </head>\n <body>\n  <h1>400 Bad Request</h1>\n  " +
		stockExplanation + "<br /><br />\n" + strings.ReplaceAll(message, "'", "&#x27;") + "\n\n\n </body>\n</html>"
}

var formats = map[string]func(message string) string{
	"Nova":             func(message string) string { return fromNova("badRequest", message) },
	"Keystone":         fromKeystone,
	"Neutron":          func(message string) string { return fromNeutron("BadRequest", message) },
	"Neutron, untyped": func(message string) string { return fmt.Sprintf(`{"NeutronError": %q}`, message) },
	"WSME":             fromWSME,
	"Pecan":            fromPecan,
	"webob's JSON":     fromWebobAsJSON,
	"webob's text":     fromWebobAsText,
	"webob's HTML":     fromWebobAsHTML,
}

// call is one request to a service.
type call struct {
	path string
	make func(f *fixture) error
}

var (
	toKeystone = call{logins, (*fixture).read}
	toNova     = call{reads, (*fixture).read}
	toNeutron  = call{"/routers", func(f *fixture) error { return f.client.RemoveRoutes(f.Context(), simcloud.RouterID, nil) }}
	toBarbican = call{"/secrets", func(f *fixture) error { return f.client.CheckCertificate(f.Context(), "secrets", "s") }}
	toOctavia  = call{"/lbaas", func(f *fixture) error {
		_, err := f.client.CreateLoadBalancer(f.Context(), loadbalancers.CreateOpts{VipSubnetID: simcloud.SubnetV4ID})
		return err
	}}
)

// failure returns what the client makes of an answer.
func (f *fixture) failure(c call, status int, body string) *openstack.Error {
	defer f.cloud.Inject(simcloud.Fault{Path: c.path, Status: status, Body: body})()
	var failure *openstack.Error
	require.ErrorAs(f, c.make(f), &failure)
	return failure
}

func TestAMessageMeansTheSameInEveryFormat(t *testing.T) {
	for _, c := range []struct {
		status  int
		message string
		kind    openstack.Kind
	}{
		{403, "Quota has been met for resources: Load Balancer", openstack.OverQuota},
		{409, "Quota exceeded for resources: ['port']", openstack.OverQuota},
		{500, "Provider 'amphora' reports error: Quota exceeded for resources: ['port']", openstack.OverQuota},
		{409, "Error creating neutron port on network n due to Quota exceeded for resources: ['port']", openstack.OverQuota},
		{400, "Invalid input for field/attribute name. Value: 'Quota exceeded'", openstack.Rejected},

		{503, "Project busy. Unable to lock the project. Please try again", openstack.Busy},
		{503, "The Keystone service is temporarily unavailable", openstack.Unreachable},
		{409, "Load Balancer 1-a is immutable and cannot be updated", openstack.Busy},
		{409, "Invalid state PENDING_UPDATE of loadbalancer resource 1-a", openstack.Busy},
		{409, "Pool 1-a is in use by member 2-b", openstack.Rejected},

		{403, "Policy does not allow this request to be performed", openstack.Refused},
		{403, "rule:create_floatingip is disallowed by policy", openstack.Refused},
		{403, "(rule:create_floatingip and rule:create_floatingip:floating_ip_address) is disallowed by policy", openstack.Rejected},
		{403, "(rule:update_port and (rule:update_port:allowed_address_pairs and (rule:update_port:allowed_address_pairs:ip_address))) is disallowed by policy", openstack.Rejected},

		{400, "Provider 'amphora' is not enabled", openstack.Rejected},
		{501, "Provider 'ovn' does not support a requested option: SCTP", openstack.Rejected},
		{500, "Provider 'amphora' reports error: IP address 10.0.0.5 already allocated in subnet s", openstack.Rejected},
		{500, "Provider 'amphora' reports error: Port security must be enabled on the VIP network", openstack.Rejected},
		{500, "Provider 'amphora' reports error: Timed out waiting for a reply", openstack.Unreachable},
		{200, "Quota has been met for resources: Listener", openstack.Unreachable},
	} {
		run(t, c.message, func(f *fixture) {
			for name, format := range formats {
				got := f.failure(toOctavia, c.status, format(c.message+"."))
				assert.Equal(f, c.kind, got.Kind, name)
				assert.Equal(f, c.message, got.Said, name)
				assert.Contains(f, got.Message, c.message, name)
				assert.Equal(f, c.kind != openstack.Unreachable, openstack.WasNotCarriedOut(fmt.Errorf("wrapped: %w", got)), name)
			}
		})
	}
}

func TestWhatEachServicesAnswerMeans(t *testing.T) {
	for name, c := range map[string]struct {
		to     call
		status int
		body   string
		kind   openstack.Kind
	}{
		"Neutron's quota, in any language": {toNeutron, 409, fromNeutron("OverQuota", "Quota für Ressourcen überschritten"), openstack.OverQuota},
		"Nova's quota":                     {toNova, 403, fromNova("forbidden", "Quota exceeded for cores: Requested 1"), openstack.OverQuota},
		"Nova's policy":                    {toNova, 403, fromNova("forbidden", "Policy doesn't allow os_compute_api:servers:show to be performed."), openstack.Refused},
		"a proxy's 503":                    {toOctavia, 503, "<html><body>Project busy</body></html>", openstack.Unreachable},
		"a proxy's 403":                    {toOctavia, 403, simcloud.ProxyPage, openstack.Unreachable},

		"Octavia's object":              {toOctavia, 404, fromWSME("Load Balancer 1-a not found."), openstack.NotFound},
		"the pool in a member's path":   {toOctavia, 404, fromPecan("Pool 1-a not found."), openstack.NotFound},
		"Neutron's object from Octavia": {toOctavia, 404, fromNeutron("PortNotFound", "Port 1-a not found."), openstack.Rejected},
		"Neutron's path from Octavia":   {toOctavia, 404, fromNeutron("HTTPNotFound", "The resource could not be found."), openstack.Unreachable},
		"webob's 404 from Octavia":      {toOctavia, 404, fromWebobAsText("Page x not found"), openstack.Unreachable},
		"Neutron's object":              {toNeutron, 404, fromNeutron("RouterNotFound", "Router r could not be found"), openstack.NotFound},
		"Neutron's path":                {toNeutron, 404, fromNeutron("HTTPNotFound", "The resource could not be found."), openstack.Rejected},
		"Nova's object from Neutron":    {toNeutron, 404, fromNova("itemNotFound", "Instance i could not be found."), openstack.Unreachable},
		"Neutron's object from Nova":    {toNova, 404, fromNeutron("itemNotFound", "Port p could not be found."), openstack.Unreachable},
		"Barbican's object":             {toBarbican, 404, fromPecan("Secrets container not found."), openstack.NotFound},
		"Barbican's path":               {toBarbican, 404, `{"code": 404, "title": "Not Found", "description": null}`, openstack.Unreachable},
		"a wrong auth-url":              {toKeystone, 404, fromWebobAsHTML(""), openstack.Unreachable},
	} {
		run(t, name, func(f *fixture) {
			assert.Equal(f, c.kind, f.failure(c.to, c.status, c.body).Kind)
		})
	}
}

func TestABusyProjectIsAskedAgainAtOnce(t *testing.T) {
	busy := simcloud.Fault{Path: toOctavia.path, Status: http.StatusServiceUnavailable, Body: simcloud.ProjectBusy}
	run(t, "until it takes the write", func(f *fixture) {
		twice := busy
		twice.Times = 2
		f.cloud.Inject(twice)
		start := time.Now()
		require.NoError(f, toOctavia.make(f))
		assert.Less(f, time.Since(start), time.Second)
		assert.Len(f, f.cloud.List("loadbalancers"), 1)
	})
	run(t, "three times at most", func(f *fixture) {
		f.cloud.Inject(busy)
		requireKind(f, openstack.Busy, toOctavia.make(f))
		assert.Len(f, f.cloud.Writes(), 3)
	})
	run(t, "but not after another 503, which may have made something", func(f *fixture) {
		assert.Error(f, f.failure(toOctavia, http.StatusServiceUnavailable, fromWSME("The service is unavailable.")))
		assert.Len(f, f.cloud.Writes(), 1)
	})
}

func TestAFullQuotaIsNamed(t *testing.T) {
	toFloatingIPs := func(f *fixture) error {
		_, err := f.client.CreateFloatingIP(f.Context(), floatingips.CreateOpts{FloatingNetworkID: simcloud.PublicNetworkID})
		return err
	}
	for table, c := range map[string]struct {
		create func(*fixture) error
		name   string
	}{
		"loadbalancers": {toOctavia.make, "resources: Load Balancer"},
		"ports":         {toOctavia.make, "resources: ['port']"},
		"floatingips":   {toFloatingIPs, "resources: ['floatingip']"},
	} {
		run(t, table, func(f *fixture) {
			f.cloud.Configure(func(s *simcloud.Settings) { s.Quotas = map[string]int{table: 0} })
			err := c.create(f)
			requireKind(f, openstack.OverQuota, err)
			assert.ErrorContains(f, err, c.name)
		})
	}
}

// Neutron says "in use" with a 409, but waiting does not help.
func TestAFloatingIPWithPortForwardingsIsRejectedAndNotBusy(t *testing.T) {
	run(t, "attach and release", func(f *fixture) {
		id := f.cloud.Put("floatingips", simcloud.Object{"port_forwardings": []simcloud.Object{{"external_port": 22}}})
		for _, err := range []error{
			f.client.MoveFloatingIP(f.Context(), &floatingips.FloatingIP{ID: id, RevisionNumber: 1}, f.server.Ports[0].ID, f.server.IP()),
			f.client.DeleteFloatingIP(f.Context(), id),
		} {
			requireKind(f, openstack.Rejected, err)
			assert.ErrorContains(f, err, "in use by Port Forwarding resources")
		}
	})
}

func TestWhatTheCloudSaid(t *testing.T) {
	run(t, "is kept past what the message quotes", func(f *fixture) {
		padding := strings.Repeat("x", 500)
		got := f.failure(toOctavia, http.StatusBadRequest, fromWSME(padding+" timeout\n"+simcloud.Password+padding))
		assert.Equal(f, padding+" timeout [redacted]"+padding, got.Said)
		assert.NotContains(f, got.Message, "timeout")
		assert.Len(f, f.failure(toOctavia, http.StatusBadRequest, fromWSME(strings.Repeat(padding, 10))).Said, 2003)
	})
	run(t, "reads the same at each try", func(f *fixture) {
		const refusal = "Provider 'amphora' reports error: Quota exceeded for resources: ['port']"
		got := f.failure(toOctavia, http.StatusInternalServerError, fromWSME(refusal+".\nNeutron server returns request_ids: ['req-1']"))
		assert.Equal(f, refusal, got.Said)
	})
	run(t, "stops where Keystone could quote the login", func(f *fixture) {
		const trouble = "An unexpected error prevented the server from fulfilling your request"
		got := f.failure(toKeystone, http.StatusInternalServerError, fromKeystone(trouble+`: {'password': 's1m\x2dSecret'}`))
		assert.Equal(f, trouble, got.Said)
		assert.True(f, strings.HasSuffix(got.Message, trouble), got.Message)
	})
}
