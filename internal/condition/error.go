package condition

// Error is a Problem as an error. If a controller's Setup returns one, the engine reports its reason as the controller's state.
type Error Problem

func (e Error) Error() string { return e.Message }
