package integration

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestTheLabelControllerCanBeSwitchedOff(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Register("old", cluster.Untainted, cluster.Ready, cluster.ProviderID("openstack:///"+w.boot("old").ID))
	controller := w.start("", "--controllers=*,-node-label")
	w.Node("old", cluster.IsInitialized)
	w.Register(w.boot("new").Name)
	assert.Contains(t, w.Node("new", cluster.IsInitialized).Labels, cluster.HostIDLabel)
	assert.NotContains(t, w.Node("old").Labels, cluster.HostIDLabel)
	assert.Contains(t, controller.Log(), `"node-label-controller" is disabled`)
}

func TestLivenessDoesNotDependOnTheCloud(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	cure := w.cloud.Inject(simcloud.Fault{Status: http.StatusServiceUnavailable})
	w.Register(w.boot("a").Name)
	args, get := w.servingArgs()
	controller := w.start("", args...)
	w.AwaitLog(controller, "503 Service Unavailable")
	assert.Equal(t, "ok", get("/healthz"))
	cure()
	w.Node("a", cluster.IsInitialized)
}

// project updates a Secret volume as the kubelet does: each file is a link
// through "..data", which is swapped for a link to a new directory.
func (w *world) project(files map[string]string) {
	next, err := os.MkdirTemp(w.Dir, "..version")
	require.NoError(w, err)
	for name, content := range files {
		require.NoError(w, os.WriteFile(filepath.Join(next, name), []byte(content), 0o600))
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(w.Dir, name)); !os.IsExist(err) {
			require.NoError(w, err)
		}
	}
	require.NoError(w, os.Symlink(next, filepath.Join(w.Dir, "..new")))
	require.NoError(w, os.Rename(filepath.Join(w.Dir, "..new"), filepath.Join(w.Dir, "..data")))
}

func TestEveryFileOfASecretIsReloaded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var own, client atomic.Pointer[tls.Certificate]
	server := w.serveTLS(&own, &client)
	files := map[string]string{"cloud.conf": "[Global]\nuse-clouds\nclouds-file=clouds.yaml\nca-file=ca.pem\ncert-file=cert.pem\nkey-file=key.pem\n"}
	rotations := []func(){
		func() {
			pair, certPEM, _ := newCertificate(t)
			files["ca.pem"] = certPEM
			own.Store(&pair)
		},
		func() {
			var pair tls.Certificate
			pair, files["cert.pem"], files["key.pem"] = newCertificate(t)
			client.Store(&pair)
		},
		func() {
			password := fmt.Sprint("password-", len(w.cloud.Requests()))
			files["clouds.yaml"] = fmt.Sprintf("clouds:\n  a:\n    auth: {auth_url: %q, application_credential_id: %s, application_credential_secret: %s}",
				w.cloudURL+"/identity/v3", simcloud.AppCredID, password)
			w.cloud.Configure(func(s *simcloud.Settings) { s.Password = password })
		},
	}
	for _, rotate := range rotations {
		rotate()
	}
	w.project(files)
	controller := w.RunController(cluster.ControllerOptions{CloudConfig: filepath.Join(w.Dir, "cloud.conf")})
	join := func(name string) {
		w.project(files)
		server.CloseClientConnections()
		w.cloud.RevokeTokens()
		w.Register(w.boot(name).Name)
		w.Node(name, cluster.IsInitialized)
	}
	join("first")
	for i, rotate := range rotations {
		rotate()
		join(fmt.Sprint("after-rotation-", i))
	}

	files["cloud.conf"] += "[Route]\nrouter-id=new\n"
	w.project(files)
	w.AwaitLog(controller, `only after a restart: ["[Route] router-id"]`)

	files["cloud.conf"] += "not a setting\n"
	w.project(files)
	w.AwaitLog(controller, "cloud.conf:9: expected key = value")
	join("under-the-last-good-one")
	assert.NotContains(t, controller.Log(), "password-")
}
