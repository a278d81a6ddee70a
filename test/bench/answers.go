package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
)

// hugeAnswer has Nova answer with 300 MiB while a Node joins, and not say the length beforehand.
// It compares the controller's peak memory with that of the same process before.
func hugeAnswer(status int, mostMiB float64) func(*run) ([]figure, error) {
	return func(r *run) ([]figure, error) { return r.answerHugely(status, mostMiB) }
}

func (r *run) answerHugely(status int, mostMiB float64) ([]figure, error) {
	var (
		isBroken atomic.Bool
		answers  atomic.Int64
	)
	mebibyte := []byte(strings.Repeat("x", 1<<20))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !isBroken.Load() || !strings.HasPrefix(req.URL.Path, "/compute") {
			r.cloud.ServeHTTP(w, req)
			return
		}
		defer answers.Add(1)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, `{"server": "`)
		for range 300 {
			if _, err := w.Write(mebibyte); err != nil {
				return
			}
		}
	}))
	defer proxy.Close()
	defer proxy.CloseClientConnections()
	r.cloudURL = proxy.URL
	if err := errors.Join(r.reconfigure("[LoadBalancer]\nenabled=false\n"), r.startIdleController()); err != nil {
		return nil, err
	}
	before, err := r.peakMiB()
	if err != nil {
		return nil, err
	}

	isBroken.Store(true)
	node := byUUID(r.boot("prod-md-0-", 1)[0])
	if err := errors.Join(r.register([]*v1.Node{node}, nil), r.sleep(15*time.Second)); err != nil {
		return nil, err
	}
	if answers.Load() == 0 {
		return nil, fmt.Errorf("the controller has not asked Nova about %s", node.Name)
	}
	after, err := r.peakMiB()
	return []figure{{float64(answers.Load()), " answers", 0}, {after - before, " MiB more", mostMiB}, {after / before, "x the memory before", 0}}, err
}
