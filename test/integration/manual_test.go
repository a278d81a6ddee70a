package integration

import (
	"cmp"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/docs/manual"
)

var (
	documentSeparator = regexp.MustCompile(`(?m)^---.*\n`)
	hasKind           = regexp.MustCompile(`(?m)^kind:`)
	// sleepAction matches the preStop hook that takes Kubernetes 1.30. docs/install.md says what to use before that.
	sleepAction = regexp.MustCompile(`sleep: \{seconds: (\d+)\}`)
	// otherProgramsGroup matches the API groups of kubeadm, Cluster API and the like, which no plain API server has.
	otherProgramsGroup = regexp.MustCompile(`^(kubeadm\.k8s\.io|.*\.config\.k8s\.io|(.*\.)?cluster\.x-k8s\.io|monitoring\.coreos\.com|descheduler)/`)
)

// documentsIn returns the YAML documents of a block. Those of a shell block are its here-documents that hold Kubernetes objects.
func documentsIn(block manual.Block) (documents []string) {
	for _, text := range block.Files() {
		if block.Language == "yaml" || block.Language == "sh" && hasKind.MatchString(text) {
			documents = append(documents, documentSeparator.Split(text, -1)...)
		}
	}
	return documents
}

func TestTheAPIServerAcceptsTheManualsObjects(t *testing.T) {
	t.Parallel()
	api, err := client.New(cluster.ForTest(t).Config, client.Options{})
	require.NoError(t, err)
	lacksSleep, err := cluster.IsOlderThan(30)
	require.NoError(t, err)
	count := 0
	for _, block := range manual.Blocks(t, cluster.Root()) {
		for _, document := range documentsIn(block) {
			if lacksSleep {
				document = sleepAction.ReplaceAllString(document, `exec: {command: [sleep, "$1"]}`)
			}
			var value any
			if !assert.NoError(t, yaml.UnmarshalStrict([]byte(document), &value), block.String()) {
				continue
			}
			fields, _ := value.(map[string]any)
			object := unstructured.Unstructured{Object: fields}
			// The rest are parts of objects, chart values and clouds.yaml files. The chart has a value "kind".
			isObject := object.GetAPIVersion() != "" || fields["metadata"] != nil && object.GetKind() != ""
			if !isObject || otherProgramsGroup.MatchString(object.GetAPIVersion()) {
				continue
			}
			count++
			namespace := &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)}}
			require.NoError(t, client.IgnoreAlreadyExists(api.Create(t.Context(), namespace)), block.String())
			object.SetNamespace(namespace.Name)
			assert.NoError(t, api.Create(t.Context(), &object, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict)), block.String())
		}
	}
	assert.Greater(t, count, 20)
}
