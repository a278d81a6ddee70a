package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// labScenarios need the lab, which would disturb all the others.
var labScenarios = []scenario{{"A cold start with 60 Nodes waiting, on the lab", coldStart}}

// coldStart times from the start of the process until every Node is initialized. It reports the median time, and the most calls.
func coldStart(r *run) ([]figure, error) {
	const count, turns = 60, 5
	servers, err := r.labServers(count)
	if err != nil {
		return nil, err
	}
	cloudConf, err := os.ReadFile(os.Getenv("LAB_CLOUD_CONF")) //nolint:gosec // The lab names its own file.
	if err != nil {
		return nil, err
	}
	proxy := newCountingProxy()
	defer proxy.Close()
	r.options.CloudConfig, err = r.cluster.WriteFile("lab.conf", string(proxy.divert(cloudConf))+"\n[LoadBalancer]\nenabled=false\n")
	if err != nil {
		return nil, err
	}

	var times, calls []float64
	for range turns {
		if err := r.register(nodesOf(servers, byUUID), nil); err != nil {
			return nil, err
		}
		proxy.calls.Store(0)
		elapsed, err := r.timeUntilAll(count, cluster.IsInitialized, r.startController)
		if err != nil {
			return nil, err
		}
		times = append(times, elapsed.Seconds())
		calls = append(calls, float64(proxy.calls.Load()))
		r.controller.Stop(syscall.SIGKILL)
		r.controller = nil
		if err := errors.Join(r.removeNodes(), r.removeLease()); err != nil {
			return nil, err
		}
	}
	return []figure{{median(times), " s", 0}, {slices.Max(calls), " calls", 15}}, nil
}

// labServers returns the names and IDs of some active servers, which it boots unless an earlier run has.
func (r *run) labServers(count int) ([]simcloud.Server, error) {
	const name = "bench-cold"
	list := func(query string) ([]simcloud.Server, error) {
		var answer struct{ Servers []struct{ ID, Name string } }
		output, err := askNova("GET", "/servers?name="+name+query)
		if err != nil {
			return nil, err
		}
		err = json.Unmarshal([]byte(output), &answer)
		var servers []simcloud.Server
		for _, s := range answer.Servers {
			servers = append(servers, simcloud.Server{ID: s.ID, Name: s.Name})
		}
		return servers, err
	}
	servers, err := list("")
	if err == nil && len(servers) == 0 {
		_, err = askNova("POST", "/servers", fmt.Sprintf(`{"server": {"name": %q, "min_count": %d, "max_count": %[2]d, "flavorRef": "1", "imageRef": %q, "networks": [{"uuid": %q}]}}`,
			name, count, os.Getenv("LAB_IMAGE_ID"), os.Getenv("LAB_NETWORK_ID")))
	}
	for err == nil {
		servers, err = list("&status=ACTIVE")
		if len(servers) == count {
			return servers, r.sleep(10 * time.Second) // For the lab to fall quiet.
		}
		err = errors.Join(err, r.sleep(5*time.Second))
	}
	return nil, err
}

func askNova(method string, pathAndBody ...string) (string, error) {
	script := filepath.Join(cluster.Root(), "hack", "openstack-lab", "openstack-lab")
	return cluster.Output(cluster.Command(script, append([]string{"api", "demo", method, "compute"}, pathAndBody...)...), "")
}

// countingProxy stands in front of all the lab's services, so that any controller's calls can be counted.
// It serves the one on a port under /PORT.
type countingProxy struct {
	*httptest.Server

	calls atomic.Int64
}

const labHost = "127.0.0.1:"

func newCountingProxy() *countingProxy {
	p := &countingProxy{}
	p.Server = httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			p.calls.Add(1)
			port, path, _ := strings.Cut(strings.TrimPrefix(request.In.URL.Path, "/"), "/")
			out := request.Out
			out.URL.Scheme = "http"
			out.URL.Host = labHost + port
			out.URL.Path = "/" + path
			out.Host = out.URL.Host
			out.Header.Del("Accept-Encoding")
		},
		ModifyResponse: func(response *http.Response) error {
			body, err := io.ReadAll(response.Body)
			err = errors.Join(err, response.Body.Close())
			response.Body = io.NopCloser(bytes.NewReader(p.divert(body)))
			response.Header.Del("Content-Length")
			return err
		},
	})
	return p
}

// divert points the lab's URLs in a file or an answer at the proxy.
func (p *countingProxy) divert(text []byte) []byte {
	return bytes.ReplaceAll(text, []byte("http://"+labHost), []byte(p.URL+"/"))
}
