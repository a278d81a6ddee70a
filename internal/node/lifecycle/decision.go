package lifecycle

import "strings"

// Action is what is to be done about a Node that is not ready.
type Action int

const (
	// Keep leaves the Node alone, and needs no word to the operator.
	Keep Action = iota
	// Withhold keeps a Node whose server may be gone, with a Warning that says why.
	Withhold
	// MarkShutDown gives the Node the shutdown taint.
	MarkShutDown
	// Delete deletes the Node.
	Delete
)

// Cause names the rule that made a Decision.
type Cause string

// The causes of Withhold. They are the metric's label, and a public interface.
const (
	CauseCloudError           Cause = "CloudError"
	CauseNoProviderID         Cause = "NoProviderID"
	CauseOtherProjectOrRegion Cause = "OtherProjectOrRegion"
	CauseTooManyMissing       Cause = "TooManyMissing"
	CauseGracePeriod          Cause = "GracePeriod"
	CauseProtected            Cause = "Protected"
	CauseServerReplaced       Cause = "ServerReplaced"
)

// The causes of the other actions.
const (
	causeProviderIDExpected Cause = "ProviderIDExpected"
	causeForeignNode        Cause = "ForeignNode"
	causeBeingInitialized   Cause = "BeingInitialized"
	causeServerExists       Cause = "ServerExists"
	causeServerOff          Cause = "ServerOff"
	causeDeletionRecorded   Cause = "DeletionRecorded"
	causeRecordPurged       Cause = "RecordPurged"
	causeNodeReplaced       Cause = "NodeReplaced"
	causeNodeRecovered      Cause = "NodeRecovered"
	causeNodeUnchanged      Cause = "NodeUnchanged"
)

// Decision is what to do about a Node, and why.
type Decision struct {
	Action Action
	Cause  Cause
	// Message is set for Withhold. It completes "The Node is not ready, and is kept: ".
	Message string
	// needsBackoff is set if deciding again would repeat a call that has just failed.
	needsBackoff bool
}

// Explain says what becomes of the Node and why, in a clause.
func (d Decision) Explain() string {
	switch {
	case d.Action == Withhold:
		return "it is kept: " + strings.TrimSuffix(d.Message, ".")
	case d.Cause == causeDeletionRecorded:
		return "it is deleted, since Nova has a record of deleting its server"
	case d.Action == Delete:
		return "it is deleted, since Nova has not known its server for the whole grace period, in the project and region where it was seen"
	case d.Action == MarkShutDown:
		return "it is kept with the shutdown taint, since its server exists and is not running"
	case d.Cause == causeForeignNode:
		return "it is kept, since its provider ID is not of this cloud"
	case d.Cause == causeProviderIDExpected, d.Cause == causeBeingInitialized:
		return "it is kept, since it is still being initialized"
	}
	return "it is kept, since its server exists"
}

func keep(cause Cause) Decision { return Decision{Action: Keep, Cause: cause} }

func withhold(cause Cause, message string) Decision {
	return Decision{Action: Withhold, Cause: cause, Message: message}
}
