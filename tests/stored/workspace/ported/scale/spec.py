from atenport.spec import Spec, TensorInfo, result_type


class Scale(Spec):
    def result(self, call):
        return TensorInfo(call.self.shape, result_type(call.self, call.factor))

    def reference(self, call):
        return call.self * call.factor


SPECS = {"scale": Scale()}
