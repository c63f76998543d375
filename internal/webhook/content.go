package webhook

// ContentChanged is a CEL condition that is true of an update to anything but metadata and status.
const ContentChanged = `object.exists(k, !(k in ["metadata", "status"]) && object[?k] != oldObject[?k])` +
	` || oldObject.exists(k, !(k in ["metadata", "status"]) && !(k in object))`
