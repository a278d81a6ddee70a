package addresses

// writeTheAddresses completes "Cannot ..." in this controller's one Warning,
// whose reason is report.ReasonWriteRefused.
const writeTheAddresses = "write the Node's addresses"
