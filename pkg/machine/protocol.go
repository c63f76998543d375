package machine

const (
	maxCall       = 4 << 20
	maxReply      = 32 << 20
	maxProviderID = 512
	maxErrorText  = 1024
)

// call is the body of a POST.
type call struct {
	Operation string   `json:"operation"`
	Request   *Request `json:"request,omitempty"`
	Query     *Query   `json:"query,omitempty"`
}

// reply has a field that is present for each success. So a stray 404, or an empty 200, is never taken for "gone".
type reply struct {
	Instance    *Instance    `json:"instance,omitempty"`
	Instances   *[]Instance  `json:"instances,omitempty"`
	Description *Description `json:"description,omitempty"`
	NotFound    bool         `json:"notFound,omitempty"`
	Deleted     bool         `json:"deleted,omitempty"`
	Error       string       `json:"error,omitempty"`
}
