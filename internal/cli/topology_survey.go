package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/preview"
	"github.com/openstack-ccm/openstack-ccm/internal/topology"
)

// The resources that topology can do without, named as kubectl names them.
const (
	podsResource           = "pods"
	budgetsResource        = "poddisruptionbudgets.policy"
	statefulSetsResource   = "statefulsets.apps"
	servicesResource       = "services"
	endpointSlicesResource = "endpointslices.discovery.k8s.io"
)

// survey is what was found in the cluster, and what could not be looked for.
type survey struct {
	assessment *topology.Assessment
	coverage   coverage
	checks     checks
}

// listPlaces returns where each Node is. It reads only their metadata, since most of a Node is its status.
func (s *session) listPlaces(ctx context.Context) ([]topology.Node, error) {
	client, err := s.connectForMetadata()
	if err != nil {
		return nil, err
	}
	var nodes []*v1.Node
	err = listEach(ctx, s, "Nodes", client.Resource(v1.SchemeGroupVersion.WithResource("nodes")).List, func(node *metav1.PartialObjectMetadata) {
		nodes = append(nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}})
	})
	if err != nil {
		return nil, err
	}
	return topology.NodesOf(nodes), nil
}

// survey reads what runs on the Nodes, and assesses it. A list that is forbidden costs only the rules that need it.
func (s *session) survey(ctx context.Context, nodes []topology.Node) (*survey, error) {
	client, err := s.connect()
	if err != nil {
		return nil, err
	}
	if err := markDown(ctx, client, nodes); err != nil {
		return nil, err
	}
	r := &surveyReader{session: s, client: client, forbidden: map[string]bool{}}
	var pods *topology.Pods
	var loadBalancers *topology.LoadBalancers
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		pods, err = r.readPods(ctx, nodes)
		return err
	})
	group.Go(func() (err error) {
		loadBalancers, err = r.readLoadBalancers(ctx)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}

	found := &survey{assessment: topology.Assess(nodes, pods, loadBalancers)}
	found.coverage, found.checks = coverageOf(slices.ContainsFunc(nodes, isControlPlane), r.forbidden)
	if pods != nil && len(pods.InvalidBudgets()) > 0 {
		invalid := pods.InvalidBudgets()
		found.checks.add(warning, "budgets", "Correct spec.selector", "the selector is not valid in %s, which cannot be checked: %s",
			count(len(invalid), "PodDisruptionBudget"), preview.JoinFirstFew(invalid))
	}
	return found, nil
}

// markDown marks the control-plane Nodes that are silent, which their metadata does not show.
func markDown(ctx context.Context, client kubernetes.Interface, nodes []topology.Node) error {
	silent := sets.New[string]()
	for _, role := range topology.ControlPlaneLabels {
		// This version is served from the API server's cache. Any other can have it read every Node from etcd.
		list, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: role, ResourceVersion: "0"})
		if err != nil {
			return fmt.Errorf("listing the control plane's Nodes: %w", err)
		}
		for i := range list.Items {
			if nodeinfo.IsSilent(&list.Items[i]) {
				silent.Insert(list.Items[i].Name)
			}
		}
	}
	for i := range nodes {
		nodes[i].IsDown = silent.Has(nodes[i].Name)
	}
	return nil
}

// surveyReader makes the lists of a survey, several at a time.
type surveyReader struct {
	session *session
	client  kubernetes.Interface

	mu        sync.Mutex
	forbidden map[string]bool
}

// tolerate takes the outcome of a list, and reports whether it is complete. If it was forbidden, that is noted and is no error.
func (r *surveyReader) tolerate(resource string, err error) (isComplete bool, _ error) {
	if !apierrors.IsForbidden(err) {
		return err == nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forbidden[resource] = true
	return false, nil
}

// readPods counts the pods as they arrive, and so first reads what they are counted for. It gives no count if they may not be listed.
func (r *surveyReader) readPods(ctx context.Context, nodes []topology.Node) (*topology.Pods, error) {
	var budgets []*policyv1.PodDisruptionBudget
	var statefulSets []*appsv1.StatefulSet
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		budgets, err = r.readBudgets(groupCtx)
		return err
	})
	group.Go(func() (err error) {
		statefulSets, err = r.readStatefulSets(groupCtx)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}

	pods := topology.NewPods(nodes, budgets, statefulSets)
	err := listEach(ctx, r.session, "pods", r.client.CoreV1().Pods("").List, pods.Add)
	if isComplete, err := r.tolerate(podsResource, err); !isComplete {
		return nil, err
	}
	return pods, nil
}

func (r *surveyReader) readBudgets(ctx context.Context) ([]*policyv1.PodDisruptionBudget, error) {
	var budgets []*policyv1.PodDisruptionBudget
	err := listEach(ctx, r.session, "PodDisruptionBudgets", r.client.PolicyV1().PodDisruptionBudgets("").List, func(budget *policyv1.PodDisruptionBudget) {
		budgets = append(budgets, budget)
	})
	if isComplete, err := r.tolerate(budgetsResource, err); !isComplete {
		return nil, err
	}
	return budgets, nil
}

func (r *surveyReader) readStatefulSets(ctx context.Context) ([]*appsv1.StatefulSet, error) {
	var statefulSets []*appsv1.StatefulSet
	err := listEach(ctx, r.session, "StatefulSets", r.client.AppsV1().StatefulSets("").List, func(set *appsv1.StatefulSet) { statefulSets = append(statefulSets, set) })
	if isComplete, err := r.tolerate(statefulSetsResource, err); !isComplete {
		return nil, err
	}
	return statefulSets, nil
}

// readLoadBalancers gives none if either list is forbidden. It tries both all the same, so that one run names all that is lacking.
func (r *surveyReader) readLoadBalancers(ctx context.Context) (*topology.LoadBalancers, error) {
	loadBalancers := topology.NewLoadBalancers()
	err := listEach(ctx, r.session, "Services", r.client.CoreV1().Services("").List, loadBalancers.AddService)
	hasServices, err := r.tolerate(servicesResource, err)
	if err != nil {
		return nil, err
	}
	err = listEach(ctx, r.session, "EndpointSlices", r.client.DiscoveryV1().EndpointSlices("").List, loadBalancers.AddSlice)
	hasSlices, err := r.tolerate(endpointSlicesResource, err)
	if !hasServices || !hasSlices {
		return nil, err
	}
	return loadBalancers, nil
}
