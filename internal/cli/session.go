package cli

import (
	"errors"
	"net/http"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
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
	isQuestion := req.Method == http.MethodPost && slices.Contains(questions, path.Base(req.URL.Path))
	if req.Method == http.MethodGet || isQuestion {
		return t.next.RoundTrip(req)
	}
	if req.Body != nil {
		_ = req.Body.Close()
	}
	return nil, errReadOnly
}

// connect returns a client of the cluster that refuses to write.
func (s *session) connect() (kubernetes.Interface, error) {
	cfg, err := s.restConfig()
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(cfg)
}

// connectForMetadata is connect for a client that reads only the metadata of objects.
func (s *session) connectForMetadata() (metadata.Interface, error) {
	cfg, err := s.restConfig()
	if err != nil {
		return nil, err
	}
	return metadata.NewForConfig(cfg)
}

// restConfig finds the cluster as kubectl does.
func (s *session) restConfig() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.kubeconfig
	rules.MigrationRules = nil // They would move an old kubeconfig file.
	cfg, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: s.context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errNoCluster
	}
	if err != nil {
		return nil, err
	}
	cfg.QPS = -1 // No limit.
	cfg.Timeout = time.Minute
	cfg.ContentType = runtime.ContentTypeProtobuf
	cfg.WarningHandler = rest.NoWarnings{}
	cfg.Wrap(guard)
	return cfg, nil
}
