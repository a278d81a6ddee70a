package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/resolve"
)

var (
	errNoCluster = errors.New("no cluster is configured: give --kubeconfig, or set KUBECONFIG")
	errNoConfig  = errors.New("--cloud-config is required: the path of a cloud.conf or a clouds.yaml")
	errReadOnly  = errors.New("this command does not write")
)

// session is one run of a command.
type session struct {
	kubeconfig, context string
	progress            *progress
}

// readOnly lets through reads, and the questions about access that are sent as POSTs and stored nowhere.
type readOnly struct{ next http.RoundTripper }

func guard(next http.RoundTripper) http.RoundTripper { return readOnly{next} }

func (t readOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	questions := []string{"selfsubjectaccessreviews", "subjectaccessreviews", "selfsubjectreviews"}
	if req.Method == http.MethodGet || req.Method == http.MethodPost && slices.Contains(questions, path.Base(req.URL.Path)) {
		return t.next.RoundTrip(req)
	}
	if req.Body != nil {
		_ = req.Body.Close()
	}
	return nil, errReadOnly
}

// connect finds the cluster as kubectl does.
func (s *session) connect() (kubernetes.Interface, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = s.kubeconfig, nil
	cfg, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: s.context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errNoCluster
	}
	if err != nil {
		return nil, err
	}
	cfg.QPS, cfg.Timeout, cfg.ContentType, cfg.WarningHandler = -1, time.Minute, runtime.ContentTypeProtobuf, rest.NoWarnings{}
	cfg.Wrap(guard)
	return kubernetes.NewForConfig(cfg)
}

func newCloud(cfg *config.Config) *openstack.Client {
	return openstack.NewClient(cfg.Cloud, openstack.Options{GuardWrites: guard})
}

// listAll hands over a list a page at a time.
func listAll[L metav1.ListInterface](ctx context.Context, s *session, what string, list func(context.Context, metav1.ListOptions) (L, error), onPage func(L) int) error {
	s.progress.set("Listing %s", what)
	for opts, total := (metav1.ListOptions{Limit: 5000}), 0; ; {
		page, err := list(ctx, opts)
		if err != nil {
			return fmt.Errorf("listing %s: %w", what, err)
		}
		total += onPage(page)
		s.progress.set("Listing %s: %d so far", what, total)
		if opts.Continue = page.GetContinue(); opts.Continue == "" {
			return nil
		}
	}
}

func pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}

func (s *session) listNodes(ctx context.Context, client kubernetes.Interface) (nodes []*v1.Node, err error) {
	err = listAll(ctx, s, "Nodes", client.CoreV1().Nodes().List, func(page *v1.NodeList) int {
		nodes = append(nodes, pointers(page.Items)...)
		return len(page.Items)
	})
	return nodes, err
}

func indexerOf[T any](objects []*T) cache.Indexer {
	indexer := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	for _, object := range objects {
		_ = indexer.Add(object) // It fails only for what has no name.
	}
	return indexer
}

// snapshot is the cluster at one time, with what the controller would resolve it by.
type snapshot struct {
	nodes         []*v1.Node
	services      []*v1.Service
	serviceLister corelisters.ServiceLister
	clouds        *cloud.Set
	resolver      *resolve.Resolver
	takenAt       time.Time
}

func (s *session) takeSnapshot(ctx context.Context, client kubernetes.Interface, cfg *config.Config, cloudClient *openstack.Client) (_ *snapshot, err error) {
	snap := &snapshot{}
	if snap.nodes, err = s.listNodes(ctx, client); err != nil {
		return nil, err
	}
	if err := listAll(ctx, s, "Services", client.CoreV1().Services("").List, func(page *v1.ServiceList) int {
		snap.services = append(snap.services, pointers(page.Items)...)
		return len(page.Items)
	}); err != nil {
		return nil, err
	}
	holders, err := resolve.NewHolders(indexerOf(snap.nodes))
	if err != nil {
		return nil, err
	}
	snap.serviceLister, snap.takenAt = corelisters.NewServiceLister(indexerOf(snap.services)), time.Now()
	snap.clouds = cloud.NewSet(ctx, cfg, cloudClient)
	snap.resolver = &resolve.Resolver{Scope: snap.clouds.Default(), Holders: holders, IsRegional: resolve.WantsRegionalIDs()}
	return snap, nil
}
