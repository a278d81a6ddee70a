package openstack_test

import (
	"crypto/tls"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func login(t *testing.T, base, lines string) error {
	t.Helper()
	_, err := openstack.NewClient(simcloud.LoadConfig(t, simcloud.CloudConf(base)+lines).Cloud, openstack.Options{}).Location(t.Context())
	return err
}

func TestTLS(t *testing.T) {
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	require.NoError(t, err)
	certFile := filepath.Join(t.TempDir(), "cert")
	keyFile := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(certFile, certPEM, 0o600))
	require.NoError(t, os.WriteFile(keyFile, keyPEM, 0o600))

	server := httptest.NewUnstartedServer(simcloud.New())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert, MinVersion: tls.VersionTLS12}
	server.StartTLS()
	defer server.Close()
	clientCert := "cert-file=" + certFile + "\nkey-file=" + keyFile + "\n"

	err = login(t, server.URL, clientCert+"tls-insecure=True")
	requireKind(t, openstack.Untrusted, err)
	assert.Regexp(t, `the certificate of Keystone at https://127.0.0.1:\d+/identity/v3 is issued by "CN=127.0.0.1-ca@\d+".*only the exact text "true"`, err)

	require.NoError(t, login(t, server.URL, clientCert+"ca-file="+certFile))
	require.NoError(t, login(t, server.URL, clientCert+"tls-insecure=true"))
	require.Error(t, login(t, server.URL, "ca-file="+certFile), "the server wants a client certificate")
}

func TestRefusedConnectionReadsTheSameEachTime(t *testing.T) {
	server := httptest.NewServer(simcloud.New())
	server.Close()
	err := login(t, server.URL, "")
	requireKind(t, openstack.Unreachable, err)
	assert.EqualError(t, err, "no usable answer from Keystone at "+server.URL+"/identity/v3: connect: connection refused")
}
