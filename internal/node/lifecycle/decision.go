package lifecycle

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

func keep(cause Cause) Decision { return Decision{Action: Keep, Cause: cause} }

func withhold(cause Cause, message string) Decision {
	return Decision{Action: Withhold, Cause: cause, Message: message}
}
