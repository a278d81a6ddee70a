// Package permissions lists what the controller needs of the API server, and
// finds out what it lacks.
package permissions

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/kubernetes"
)

// Permission is one verb on one resource. An empty Namespace or Name means all.
type Permission struct {
	Verb, Group, Resource, Namespace, Name string
}

func (p Permission) String() string {
	text := strings.TrimSpace(p.Verb + " " + p.Resource + " " + p.Name)
	if p.Namespace != "" {
		text += " in " + p.Namespace
	}
	return text
}

// Setup holds the flags that decide which permissions are needed.
type Setup struct {
	Leases []types.NamespacedName
	// UsesServiceAccounts is --use-service-account-credentials. Each controller then
	// writes under an account of its own, whose rights Kubernetes provides.
	UsesServiceAccounts bool
}

// Needed returns what the process's own account needs to run every controller.
func Needed(setup Setup) []Permission {
	var needed []Permission
	add := func(p Permission, verbs ...string) {
		for _, verb := range verbs {
			p.Verb = verb
			if !slices.Contains(needed, p) {
				needed = append(needed, p)
			}
		}
	}
	add(Permission{Resource: "nodes"}, "list", "watch")
	add(Permission{Resource: "services"}, "list", "watch")
	add(Permission{Resource: "events"}, "create", "patch")
	for _, lease := range setup.Leases {
		p := Permission{Group: "coordination.k8s.io", Resource: "leases", Namespace: lease.Namespace}
		add(p, "create")
		p.Name = lease.Name
		add(p, "get", "update")
	}
	if setup.UsesServiceAccounts {
		add(Permission{Resource: "serviceaccounts", Namespace: metav1.NamespaceSystem}, "get", "create")
		for _, account := range []string{"node-controller", "service-controller", "route-controller"} {
			add(Permission{Resource: "serviceaccounts/token", Namespace: metav1.NamespaceSystem, Name: account}, "create")
		}
		return needed
	}
	add(Permission{Resource: "nodes"}, "get", "update", "patch", "delete")
	add(Permission{Resource: "nodes/status"}, "patch")
	add(Permission{Resource: "services/status"}, "patch")
	return needed
}

// Optional returns what the process's own account can do without. Load balancers then do not follow endpoints.
func Optional() []Permission {
	return []Permission{
		{Verb: "list", Group: "discovery.k8s.io", Resource: "endpointslices"},
		{Verb: "watch", Group: "discovery.k8s.io", Resource: "endpointslices"},
	}
}

// ForOutOfService returns what the process's own account needs to see what is left on a Node that
// has the out-of-service taint. Without it, the taint is lifted by the Node's own status.
func ForOutOfService() []Permission {
	return []Permission{
		{Verb: "list", Resource: "pods"},
		{Verb: "list", Group: "storage.k8s.io", Resource: "volumeattachments"},
	}
}

// Missing returns the permissions that a user lacks. With no user, it asks about
// the client itself, which takes no permission.
func Missing(ctx context.Context, client kubernetes.Interface, user string, needed []Permission) ([]Permission, error) {
	var missing []Permission
	for _, p := range needed {
		isAllowed, err := review(ctx, client, user, p)
		if err != nil {
			return nil, fmt.Errorf("asking the API server for permission to %s: %w", p, err)
		}
		if !isAllowed {
			missing = append(missing, p)
		}
	}
	return missing, nil
}

func review(ctx context.Context, client kubernetes.Interface, user string, p Permission) (bool, error) {
	resource, subresource, _ := strings.Cut(p.Resource, "/")
	attributes := &authorizationv1.ResourceAttributes{Verb: p.Verb, Group: p.Group, Resource: resource, Subresource: subresource, Namespace: p.Namespace, Name: p.Name}
	if user == "" {
		answer, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes},
		}, metav1.CreateOptions{})
		return err == nil && answer.Status.Allowed, err
	}
	groups := []string{"system:authenticated"}
	if namespace, _, err := serviceaccount.SplitUsername(user); err == nil {
		groups = append(groups, serviceaccount.MakeGroupNames(namespace)...)
	}
	answer, err := client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{ResourceAttributes: attributes, User: user, Groups: groups},
	}, metav1.CreateOptions{})
	return err == nil && answer.Status.Allowed, err
}
