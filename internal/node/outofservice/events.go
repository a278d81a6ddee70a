package outofservice

import (
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// The reasons of the Warnings that the taint is not added, and that it is not lifted.
const (
	ReasonWithheld report.Reason = "OutOfServiceTaintWithheld"
	ReasonKept     report.Reason = "OutOfServiceTaintKept"
)

// The reasons of the Normal Events.
const (
	reasonAdded  = "OutOfServiceTaintAdded"
	reasonLifted = "OutOfServiceTaintLifted"
)

// These complete "Cannot ..." in the Warning of a refused write.
const (
	addTheTaint  = "add the out-of-service taint"
	liftTheTaint = "lift the out-of-service taint"
)

// The evidence for lifting the taint.
const (
	evidenceReady            = "the Node is Ready"
	evidenceUnready          = "the kubelet is back, though not ready"
	evidenceSettingDisabled  = "[Nodes] out-of-service is false"
	evidenceSpared           = "the Node has the annotation " + sparingAnnotation
	evidenceWaitedLongEnough = "has waited 5 minutes for its old pods and volumes to go. Its kubelet now sees to them"
	evidenceSilentAgain      = "the Node has been back since it was added, and nothing proves that its server is off this time"
)

const mostListed = 5

func provenOff(server openstack.Server, askedAt time.Time) string {
	return fmt.Sprintf("the Node is not ready, and at %s Nova showed %s", askedAt.UTC().Format(time.RFC3339), stateOf(server))
}

func stateOf(server openstack.Server) string {
	task := "no task"
	if server.TaskState != "" {
		task = fmt.Sprintf("the task %.64q", server.TaskState)
	}
	return fmt.Sprintf("server %.64s as %.64s, with power state %d and %s", server.ID, server.Status, server.PowerState, task)
}

func nothingRemains(left leftovers) string {
	if len(left.forbidden) == 0 {
		return "its old pods and attachments are gone"
	}
	return "its status shows no old volume as attached. " + lacking(left)
}

func lacking(left leftovers) string {
	return "The controller may not list " + strings.Join(left.forbidden, " or ") + ", so those were not checked"
}

func withheld(format string, args ...any) report.Problem {
	return report.Problemf(ReasonWithheld, "The Node does not get the out-of-service taint: "+format, args...)
}

func taintByHand(node *v1.Node) string {
	return fmt.Sprintf("kubectl taint node %s %s=nodeshutdown:NoExecute", node.Name, v1.TaintNodeOutOfService)
}

func notProven(node *v1.Node, server openstack.Server) *report.Problem {
	problem := withheld("Nova shows %s, which does not prove that it is off", stateOf(server))
	byHand := "the cloud's operator confirms that its hypervisor is powered off, taint the Node yourself (" + taintByHand(node) + ")"
	switch {
	case server.Status == openstack.Deleted, server.Status == openstack.SoftDeleted:
		return problem.WithRemedy("Delete the Node, which frees its pods, once the server is known to be gone")
	case server.Status == openstack.Suspended, server.Status == openstack.Paused:
		return problem.WithRemedy("Resume it, and stop it if its pods are to move. Do not taint the Node: the server would resume with its volumes mounted")
	case server.TaskState != "":
		return problem.WithRemedy("Wait for the task. If it never ends, and " + byHand)
	default:
		return problem.WithRemedy("Repair the server, or stop it. If that cannot be done, and " + byHand)
	}
}

func notInProject() *report.Problem {
	return withheld("Nova does not show its server in this project, which does not prove that it is off").
		WithRemedy("Check the project of the credentials, and the region")
}

func cloudError(err error) *report.Problem {
	problem := match.Explain(err)
	return withheld("the state of its server cannot be read: %s", problem.Cause).WithRemedy(problem.Remedy)
}

func spared(server openstack.Server) *report.Problem {
	return withheld("Nova shows %s, but the Node has the annotation %s", stateOf(server), sparingAnnotation).
		WithRemedy("Remove the annotation to have its pods moved")
}

func replaced(node *v1.Node, server openstack.Server) *report.Problem {
	return withheld("Nova shows %s, but the kubelet last ran on server %s", stateOf(server), nodeinfo.SystemUUID(node)).
		WithRemedy("A provider ID cannot be changed: when it is safe to, delete the Node and restart its kubelet")
}

func kubeletOutlivedServer(node *v1.Node, server openstack.Server) *report.Problem {
	return withheld("Nova shows %s, but the kubelet has reported since, at %s", stateOf(server), nodeinfo.ReadyCondition(node).LastHeartbeatTime.UTC().Format(time.RFC3339)).
		WithRemedy("Find out where the kubelet runs, as on a hypervisor that was evacuated without being powered off, and check its clock")
}

func tooManyOff(node *v1.Node, count downCount) *report.Problem {
	return withheld("its server is off, but so is a large part of the cluster: %d Nodes went off at once, and %d are up", count.down, count.up).
		WithRemedy("Start the servers, or taint this Node yourself (" + taintByHand(node) + ")")
}

// notBack starts what the commands say of a Node that has our taint, and is not Ready.
func notBack(format string, args ...any) report.Problem {
	return report.Problemf(reasonAdded, "The Node has the out-of-service taint, and keeps it: "+format, args...)
}

func serverStillOff(server openstack.Server) *report.Problem {
	return notBack("Nova shows %s", stateOf(server)).WithRemedy("Start or replace the server. The taint is lifted once the Node is back")
}

// kubeletNotBack takes the server, or why that is not known.
func kubeletNotBack(server openstack.Server, err error) *report.Problem {
	state := "Nova shows " + stateOf(server)
	if err != nil {
		state = "its server cannot be read: " + match.Explain(err).Cause
	}
	return notBack("its kubelet has not come back, and %s", state).WithRemedy("Wait for the server to boot, or look at its console")
}

func kubeletNotReadyYet() *report.Problem {
	return notBack("its kubelet is back, and is not ready yet").WithRemedy("Wait: the taint is lifted once it is, or after two minutes")
}

func foreignNode(node *v1.Node) *report.Problem {
	return notBack("it is unmanaged or in another region, so another controller may have set it").WithRemedy("Bring the Node back" + orLiftByHand(node))
}

// ForgottenTaint returns a Problem if a Node is Ready under someone else's out-of-service taint, and otherwise nil.
func ForgottenTaint(node *v1.Node) *report.Problem {
	if !nodeinfo.IsReady(node) || !nodeinfo.HasTaint(node, v1.TaintNodeOutOfService) || HasOurTaint(node) {
		return nil
	}
	return &report.Problem{
		Cause:  "The Node is Ready, and has an out-of-service taint that the controller did not set and will not lift",
		Remedy: "Once its old pods and attachments are gone, lift it (" + liftByHand(node) + ")",
	}
}

func kept(format string, args ...any) report.Problem {
	return report.Problemf(ReasonKept, "The Node is back, and keeps the out-of-service taint for up to 5 minutes: "+format, args...)
}

func liftByHand(node *v1.Node) string {
	return fmt.Sprintf("kubectl taint node %s %s-", node.Name, v1.TaintNodeOutOfService)
}

func orLiftByHand(node *v1.Node) string { return ", or lift it yourself (" + liftByHand(node) + ")" }

func clusterError(node *v1.Node, err error) *report.Problem {
	return kept("%.500s", err).WithRemedy("Check the API server" + orLiftByHand(node))
}

func podsRemain(node *v1.Node, left leftovers) *report.Problem {
	return kept("the old pods %s are still there", report.JoinAtMost(left.oldPods, mostListed)).
		WithRemedy("Check their finalizers, the kubelet and kube-controller-manager" + orLiftByHand(node))
}

func volumesRemain(node *v1.Node, left leftovers) *report.Problem {
	var names []string
	for _, a := range left.attachments {
		names = append(names, a.name)
	}
	if len(names) == 0 {
		for _, volume := range node.Status.VolumesAttached {
			names = append(names, fmt.Sprintf("%.200s", volume.Name))
		}
	}
	problem := kept("volumes are still attached to it: %s", report.JoinAtMost(names, mostListed))
	if len(left.forbidden) > 0 {
		problem.Cause += ". " + lacking(left)
		return problem.WithRemedy("If they are those of pods that tolerate the taint, grant that with the chart's outOfServicePermissions" + orLiftByHand(node))
	}
	return problem.WithRemedy("Check the CSI driver's attacher and kube-controller-manager" + orLiftByHand(node))
}
