// Package integration runs the real binary against a real API server and the
// simulated cloud. Deadlines are checked on a fake clock, in pkg/cloudprovider.
package integration

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

type world struct {
	cluster.T

	cloud    *simcloud.Cloud
	cloudURL string
}

func newWorld(t *testing.T, options ...func(*envtest.APIServer)) *world {
	t.Helper()
	w := &world{T: cluster.ForTest(t, options...), cloud: simcloud.New()}
	server := httptest.NewServer(w.cloud)
	t.Cleanup(server.Close)
	w.cloudURL = server.URL
	return w
}

// configure writes a cloud.conf with some more lines, and returns its path.
func (w *world) configure(lines string) string {
	return w.Write("cloud.conf", w.confWith(lines))
}

func (w *world) confWith(lines string) string { return simcloud.CloudConf(w.cloudURL) + lines }

func (w *world) start(lines string, args ...string) *cluster.Process {
	return w.RunController(cluster.ControllerOptions{CloudConfig: w.configure(lines), Args: args})
}

func (w *world) boot(name string) simcloud.Server { return w.cloud.Boot(simcloud.Server{Name: name}) }

func newCertificate(t *testing.T) (pair tls.Certificate, certPEM, keyPEM string) {
	t.Helper()
	certBytes, keyBytes, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	pair, err = tls.X509KeyPair(certBytes, keyBytes)
	require.NoError(t, err)
	return pair, string(certBytes), string(keyBytes)
}

// serveTLS moves the cloud to HTTPS. With no certificate of its own, it hangs up
// on callers. If client is not nil, callers must present the one that it holds.
func (w *world) serveTLS(own, client *atomic.Pointer[tls.Certificate]) *httptest.Server {
	server := httptest.NewUnstartedServer(w.cloud)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		certificate := own.Load()
		if certificate == nil {
			return nil, errors.Join(errors.New("down"), hello.Conn.Close())
		}
		config := &tls.Config{Certificates: []tls.Certificate{*certificate}}
		if client != nil {
			config.ClientAuth = tls.RequireAnyClientCert
			config.VerifyConnection = func(state tls.ConnectionState) error {
				if !state.PeerCertificates[0].Equal(client.Load().Leaf) {
					return errors.New("wrong client certificate")
				}
				return nil
			}
		}
		return config, nil
	}}
	server.StartTLS()
	w.Cleanup(server.Close)
	w.cloudURL = server.URL
	return server
}
