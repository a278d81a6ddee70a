package service

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
)

func TestAMonitorOfTheApplication(t *testing.T) {
	path := annotated("health-monitor-url-path", "/ready")
	offInConfig := func(g *given) { g.config.LoadBalancer.CreateMonitor = new(false) }
	for name, c := range map[string]struct {
		changes []change
		want    string
	}{
		"a path turns it on":                   {[]change{path}, "HTTP /ready 200 on 0"},
		"so do codes":                          {[]change{annotated("health-monitor-expected-codes", "200 - 299")}, "HTTP / 200-299 on 0"},
		"it wins over the configuration":       {[]change{path, offInConfig}, "HTTP /ready 200 on 0"},
		"but not over the annotation":          {[]change{path, annotated("enable-health-monitor", "false")}, "none"},
		"under Local it asks the node port":    {[]change{path, local}, "HTTP /ready 200 on 0"},
		"an empty path leaves the health port": {[]change{path, local, annotated("health-monitor-expected-codes", "204"), annotated("health-monitor-url-path.80", "")}, "HTTP /healthz  on 32000"},
		"UDP does not speak HTTP":              {[]change{path, transport(v1.ProtocolUDP)}, "none"},
	} {
		pool := givenWith(c.changes...).spec().Listeners[0].Pool
		got := "none"
		if m := pool.Monitor; m != nil {
			got = fmt.Sprintf("%s %s %s on %d", m.Type, m.URLPath, m.ExpectedCodes, pool.MonitorPort)
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestWhatAMonitorMayAskAndExpect(t *testing.T) {
	for _, path := range []string{"/", "/a/b.c?x=1&y=%20", "/-/ready"} {
		assert.NoError(t, new(settings).readMonitorPath(path), path)
	}
	for _, path := range []string{"ready", "//host/a", "/a b", "/a\n", "/a#b", `/a"`, "/a'", `/a\`, "/$HOME", "/" + strings.Repeat("a", 255)} {
		assert.Error(t, new(settings).readMonitorPath(path), path)
	}
	for _, codes := range []string{"200", "200, 204", "200-399"} {
		assert.NoError(t, new(settings).readMonitorCodes(codes), codes)
	}
	for _, codes := range []string{"2xx", "20", "200,", "299-200", "200-204,301", "000-999"} {
		assert.Error(t, new(settings).readMonitorCodes(codes), codes)
	}
}
