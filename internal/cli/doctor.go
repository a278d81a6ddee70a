package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/preview"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// doctor is one run of the command, with the values of its flags.
type doctor struct {
	*session
	cloudFlags

	user, lease string
	checks      checks
}

type diagnosis struct {
	Checks checks `json:"checks"`
}

func (d diagnosis) hasFailed() bool { return d.Checks.hasFailed() }

func (d diagnosis) print(p *printer) {
	d.Checks.print(p)
	p.line("")
	p.line("%s.", d.Checks.summary())
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say why a Node or a Service is stuck or broken.",
		Long: `It checks the file, the cloud, the controller's permissions and Lease, the hypervisors, each Node, and
each Service. Without a cluster, it checks the file and the cloud.`,
		Example: `  # Check a file and its credentials, and the current cluster
  $0 doctor --cloud-config cloud.conf
  # In the controller's pod, through kubectl exec
  $0 doctor --cloud-config /etc/config/cloud.conf
  # All about one object; each has a --help of its own
  $0 doctor service NAMESPACE/NAME --cloud-config cloud.conf
  $0 doctor node NAME --cloud-config cloud.conf`,
	}
	cmd.AddCommand(doctorServiceCommand(), doctorNodeCommand())
	d := &doctor{}
	flags := cmd.Flags()
	d.addTo(flags)
	flags.StringVar(&d.user, "controller-user", "system:serviceaccount:kube-system:cloud-controller-manager", "the `user` that the controller acts as")
	flags.StringVar(&d.lease, "lease", "kube-system/cloud-controller-manager", "the controller's Lease, as `namespace/name`")
	setAction(cmd, func(ctx context.Context, s *session) (result, error) {
		d.session = s
		err := d.run(ctx)
		return diagnosis{d.checks}, err
	})
	return cmd
}

func (d *doctor) run(ctx context.Context) error {
	namespace, name, _ := strings.Cut(d.lease, "/")
	switch {
	case d.cloudConfig == "":
		return errNoConfig
	case namespace == "" || name == "":
		return fmt.Errorf("--lease must be namespace/name, and is %q", d.lease)
	}
	client, err := d.connect()
	if err != nil && !errors.Is(err, errNoCluster) {
		return err
	}
	cfg := d.checkFile()
	cloudClients := d.checkClouds(ctx, cfg)
	if client == nil {
		d.checks.add(skipped, "cluster", "", "%v", err)
		return nil
	}

	d.progress.set("Asking the API server")
	_, err = client.Discovery().RESTClient().Get().AbsPath("/version").Timeout(10 * time.Second).DoRaw(ctx)
	if err != nil {
		d.checks.add(failed, "cluster", "Check the kubeconfig and its context", "the API server cannot be asked: %v", err)
		return nil
	}
	lease := types.NamespacedName{Namespace: namespace, Name: name}
	d.checkPermissions(ctx, client, lease, cfg)
	d.checkLease(ctx, client, lease)
	if cloudClients == nil {
		d.checks.add(skipped, "node", "", "Nodes and Services cannot be checked without the cloud")
		d.checkHypervisorsWithoutCloud(ctx, client)
		return nil
	}
	snap, err := d.takeSnapshot(ctx, client, cfg, cloudClients)
	if err != nil {
		d.checks.add(failed, "cluster", "Use a kubeconfig that may list Nodes and Services", "%v", err)
		d.checkHypervisorsWithoutCloud(ctx, client)
		return nil
	}
	nodes, err := d.previewNodes(ctx, snap, preview.AllControllers)
	if err != nil {
		return err
	}
	d.checkSpread(snap.clouds, nodes)
	d.checkNodes(nodes, preview.MissingRoutes(ctx, snap.clouds, snap.nodes, snap.serviceLister))
	d.checkHypervisors(snap.clouds, snap.nodes)
	return d.checkServices(ctx, snap, preview.Remaining(nodes))
}

// remedyForFile returns what a problem of the cloud config does not say itself.
func remedyForFile(p config.Problem) string {
	if !p.IsUnknownName {
		return ""
	}
	return "Correct or remove it. A running controller holds back a reload that brings it, and a restart ignores it"
}

func (d *doctor) checkLease(ctx context.Context, client kubernetes.Interface, name types.NamespacedName) {
	// The slack allows for a difference between this machine's clock and the leader's.
	const slack = time.Minute
	const remedy = "Look at the controller's pods: kubectl -n kube-system describe daemonset openstack-cloud-controller-manager"
	lease, err := client.CoordinationV1().Leases(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		d.checks.add(warning, "lease", "Run this as an administrator", "%s cannot be read: %v", name, err)
	case err != nil || !hasHolder(lease.Spec):
		d.checks.add(failed, "lease", remedy, "no controller holds %s", name)
	case time.Since(lease.Spec.RenewTime.Time) > time.Duration(*lease.Spec.LeaseDurationSeconds)*time.Second+slack:
		d.checks.add(failed, "lease", remedy, "%s has not renewed %s since %s", *lease.Spec.HolderIdentity, name, lease.Spec.RenewTime.UTC().Format(time.RFC3339))
	default:
		d.checks.pass("lease", "%s holds %s", *lease.Spec.HolderIdentity, name)
	}
}

func hasHolder(lease coordinationv1.LeaseSpec) bool {
	if lease.HolderIdentity == nil || *lease.HolderIdentity == "" {
		return false
	}
	return lease.RenewTime != nil && lease.LeaseDurationSeconds != nil
}

func (d *doctor) checkNodes(nodes []*preview.Node, missingRoutes map[string]*report.Problem) {
	inOrder := 0
	for _, node := range nodes {
		findings := findingsOf(node, missingRoutes)
		for _, finding := range findings {
			d.checks.reportFinding("node", node.Before.Name, finding)
		}
		if len(findings) == 0 {
			inOrder++
		}
	}
	d.checks.pass("node", "%d of %s in order", inOrder, count(len(nodes), "Node"))
}

func findingsOf(node *preview.Node, missingRoutes map[string]*report.Problem) []preview.Finding {
	findings := node.Findings()
	if problem := missingRoutes[node.Before.Name]; problem != nil {
		findings = append(findings, preview.Finding{Problem: problem, IsFailure: true})
	}
	if finding, isOverdue := node.Overdue(); isOverdue {
		findings = append(findings, finding)
	}
	return findings
}
