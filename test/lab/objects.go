package lab

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	sdk "github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/keymanager/v1/secrets"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// locate returns the client and URL of a path such as "pools/ID" or "ports".
func (l *Lab) locate(path string) (*gophercloud.ServiceClient, string) {
	if table, _, _ := strings.Cut(strings.ReplaceAll(path, "?", "/"), "/"); slices.Contains([]string{"loadbalancers", "listeners", "pools", "healthmonitors"}, table) {
		return l.Octavia, l.Octavia.ServiceURL("lbaas", path)
	}
	return l.Neutron, l.Neutron.ServiceURL(path)
}

// Send makes a request of Octavia or Neutron, and returns the answer, if it has a body.
func (l *Lab) Send(method, path string, body simcloud.Object) (answer simcloud.Object) {
	l.t.Helper()
	client, target := l.locate(path)
	opts := &gophercloud.RequestOpts{OkCodes: []int{200, 201, 202, 204}, JSONResponse: &answer}
	if body != nil {
		opts.JSONBody = body
	}
	_, err := client.Request(l.t.Context(), method, target, opts)
	// A pool can go between the list of pools and that of its members.
	if !strings.HasSuffix(path, "/members") || !gophercloud.ResponseCodeIs(err, 404) {
		require.NoError(l.t, err)
	}
	return answer
}

// List returns the tenant's objects in the simulator's form.
func (l *Lab) List(table string) (objects []simcloud.Object) {
	l.t.Helper()
	if table == "members" {
		for _, pool := range l.List("pools") {
			for _, member := range l.List("pools/" + simcloud.Text(pool, "id") + "/members") {
				member["pool_id"] = pool["id"]
				objects = append(objects, member)
			}
		}
		return objects
	}
	items, _ := l.Send("GET", table, nil)[strings.ReplaceAll(filepath.Base(table), "-", "_")].([]any)
	for _, item := range items {
		o := item.(simcloud.Object)
		for parent, parents := range map[string]string{"loadbalancer_id": "loadbalancers", "pool_id": "pools"} {
			if ids := simcloud.Texts(o, parents, "id"); len(ids) > 0 {
				o[parent] = ids[0]
			}
		}
		objects = append(objects, o)
	}
	return objects
}

// StoreSecret puts bytes in Barbican, and returns their reference.
func (l *Lab) StoreSecret(payload []byte) string {
	l.t.Helper()
	barbican, err := sdk.NewKeyManagerV1(l.Neutron.ProviderClient, gophercloud.EndpointOpts{})
	require.NoError(l.t, err)
	secret, err := secrets.Create(l.t.Context(), barbican, secrets.CreateOpts{
		Payload: base64.StdEncoding.EncodeToString(payload), PayloadContentType: "application/octet-stream", PayloadContentEncoding: "base64",
	}).Extract()
	require.NoError(l.t, err)
	return secret.SecretRef
}

// StoreCertificate puts a new one in Barbican, in the PKCS #12 that Octavia takes.
func (l *Lab) StoreCertificate() string {
	l.t.Helper()
	dir := l.t.TempDir()
	for _, args := range []string{
		"req -x509 -newkey rsa:2048 -nodes -subj /CN=example.com -keyout key.pem -out cert.pem",
		"pkcs12 -export -inkey key.pem -in cert.pem -passout pass: -out bundle.p12",
	} {
		openssl := cluster.Command("openssl", strings.Fields(args)...)
		openssl.Dir = dir
		_, err := cluster.Output(openssl, "")
		require.NoError(l.t, err)
	}
	bundle, err := os.ReadFile(filepath.Clean(filepath.Join(dir, "bundle.p12")))
	require.NoError(l.t, err)
	return l.StoreSecret(bundle)
}
