<?xml version="1.0"?>
<net name="model" version="11">
	<layers>
		<layer id="0" name="tokens" type="Parameter" version="opset1">
			<data element_type="i64" shape="?" />
			<output>
				<port id="0" precision="I64" names="tokens">
					<dim>-1</dim>
				</port>
			</output>
		</layer>
		<layer id="1" name="steps" type="Parameter" version="opset1">
			<data element_type="i64" shape="" />
			<output>
				<port id="0" precision="I64" names="steps" />
			</output>
		</layer>
		<layer id="2" name="negate" type="Parameter" version="opset1">
			<data element_type="boolean" shape="" />
			<output>
				<port id="0" precision="BOOL" names="negate" />
			</output>
		</layer>
		<layer id="3" name="table/Const" type="Const" version="opset1">
			<data element_type="f16" shape="20,8" offset="0" size="320" />
			<output>
				<port id="0" precision="FP16">
					<dim>20</dim>
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="4" name="table" type="Convert" version="opset1">
			<data destination_type="f32" />
			<input>
				<port id="0" precision="FP16">
					<dim>20</dim>
					<dim>8</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="FP32" names="table">
					<dim>20</dim>
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="5" name="слой &lt;e>/Const" type="Const" version="opset1">
			<data element_type="i64" shape="" offset="320" size="8" />
			<output>
				<port id="0" precision="I64" />
			</output>
		</layer>
		<layer id="6" name="слой &lt;e>" type="Gather" version="opset8">
			<data batch_dims="0" />
			<input>
				<port id="0" precision="FP32">
					<dim>20</dim>
					<dim>8</dim>
				</port>
				<port id="1" precision="I64">
					<dim>-1</dim>
				</port>
				<port id="2" precision="I64" />
			</input>
			<output>
				<port id="3" precision="FP32" names="e">
					<dim>-1</dim>
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="7" name="слой &lt;n>/Const" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="328" size="8" />
			<output>
				<port id="0" precision="I64" names="one">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="8" name="слой &lt;n>/MVN" type="MVN" version="opset6">
			<data eps="9.999999747378752e-06" normalize_variance="true" eps_mode="inside_sqrt" />
			<input>
				<port id="0" precision="FP32">
					<dim>-1</dim>
					<dim>8</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>-1</dim>
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="9" name="gain" type="Const" version="opset1">
			<data element_type="f32" shape="8" offset="336" size="32" />
			<output>
				<port id="0" precision="FP32" names="gain">
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="10" name="слой &lt;n>/Multiply" type="Multiply" version="opset1">
			<input>
				<port id="0" precision="FP32">
					<dim>-1</dim>
					<dim>8</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>8</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>-1</dim>
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="11" name="bias" type="Const" version="opset1">
			<data element_type="f32" shape="8" offset="368" size="32" />
			<output>
				<port id="0" precision="FP32" names="bias">
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="12" name="слой &lt;n>" type="Add" version="opset1">
			<input>
				<port id="0" precision="FP32">
					<dim>-1</dim>
					<dim>8</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>8</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="n">
					<dim>-1</dim>
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="13" name="слой &lt;u>" type="Unsqueeze" version="opset1">
			<input>
				<port id="0" precision="FP32">
					<dim>-1</dim>
					<dim>8</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="u">
					<dim>-1</dim>
					<dim>1</dim>
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="14" name="слой &lt;y>/Const" type="Const" version="opset1">
			<data element_type="i64" shape="3" offset="400" size="24" />
			<output>
				<port id="0" precision="I64">
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="15" name="слой &lt;y>/Transpose" type="Transpose" version="opset1">
			<input>
				<port id="0" precision="FP32">
					<dim>-1</dim>
					<dim>1</dim>
					<dim>8</dim>
				</port>
				<port id="1" precision="I64">
					<dim>3</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>-1</dim>
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="16" name="слой &lt;y>/ShapeOf" type="ShapeOf" version="opset3">
			<data output_type="i64" />
			<input>
				<port id="0" precision="FP32">
					<dim>-1</dim>
					<dim>1</dim>
					<dim>8</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="I64">
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="17" name="слой &lt;y>/Gather" type="Gather" version="opset8">
			<data batch_dims="0" />
			<input>
				<port id="0" precision="I64">
					<dim>3</dim>
				</port>
				<port id="1" precision="I64">
					<dim>3</dim>
				</port>
				<port id="2" precision="I64" />
			</input>
			<output>
				<port id="3" precision="I64">
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="18" name="слой &lt;y>/Gather_2" type="Gather" version="opset8">
			<data batch_dims="0" />
			<input>
				<port id="0" precision="I64">
					<dim>3</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
				<port id="2" precision="I64" />
			</input>
			<output>
				<port id="3" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="19" name="слой &lt;y>/Const_2" type="Const" version="opset1">
			<data element_type="f32" shape="1,1,8" offset="424" size="32" />
			<output>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="20" name="слой &lt;y>/Const_4" type="Const" version="opset1">
			<data element_type="f16" shape="1,32,8" offset="512" size="512" />
			<output>
				<port id="0" precision="FP16">
					<dim>1</dim>
					<dim>32</dim>
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="21" name="слой &lt;y>/Convert" type="Convert" version="opset1">
			<data destination_type="f32" />
			<input>
				<port id="0" precision="FP16">
					<dim>1</dim>
					<dim>32</dim>
					<dim>8</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>32</dim>
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="22" name="слой &lt;y>/Const_6" type="Const" version="opset1">
			<data element_type="f16" shape="1,32,8" offset="1024" size="512" />
			<output>
				<port id="0" precision="FP16">
					<dim>1</dim>
					<dim>32</dim>
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="23" name="слой &lt;y>/Convert_2" type="Convert" version="opset1">
			<data destination_type="f32" />
			<input>
				<port id="0" precision="FP16">
					<dim>1</dim>
					<dim>32</dim>
					<dim>8</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>32</dim>
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="24" name="слой &lt;y>/Const_8" type="Const" version="opset1">
			<data element_type="f32" shape="1,32" offset="1536" size="128" />
			<output>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>32</dim>
				</port>
			</output>
		</layer>
		<layer id="25" name="слой &lt;y>" type="LSTMSequence" version="opset5">
			<data hidden_size="8" direction="forward" activations="sigmoid,tanh,tanh" clip="0" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>-1</dim>
					<dim>8</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>8</dim>
				</port>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>8</dim>
				</port>
				<port id="3" precision="I64">
					<dim>1</dim>
				</port>
				<port id="4" precision="FP32">
					<dim>1</dim>
					<dim>32</dim>
					<dim>8</dim>
				</port>
				<port id="5" precision="FP32">
					<dim>1</dim>
					<dim>32</dim>
					<dim>8</dim>
				</port>
				<port id="6" precision="FP32">
					<dim>1</dim>
					<dim>32</dim>
				</port>
			</input>
			<output>
				<port id="7" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>-1</dim>
					<dim>8</dim>
				</port>
				<port id="8" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>8</dim>
				</port>
				<port id="9" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="26" name="слой &lt;y>/Const_10" type="Const" version="opset1">
			<data element_type="i64" shape="4" offset="1664" size="32" />
			<output>
				<port id="0" precision="I64">
					<dim>4</dim>
				</port>
			</output>
		</layer>
		<layer id="27" name="слой &lt;y>/Transpose_2" type="Transpose" version="opset1">
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>-1</dim>
					<dim>8</dim>
				</port>
				<port id="1" precision="I64">
					<dim>4</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="y">
					<dim>-1</dim>
					<dim>1</dim>
					<dim>1</dim>
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="28" name="слой &lt;states>/Const" type="Const" version="opset1">
			<data element_type="i64" shape="2" offset="1696" size="16" />
			<output>
				<port id="0" precision="I64">
					<dim>2</dim>
				</port>
			</output>
		</layer>
		<layer id="29" name="слой &lt;states>" type="Reshape" version="opset1">
			<data special_zero="true" />
			<input>
				<port id="0" precision="FP32">
					<dim>-1</dim>
					<dim>1</dim>
					<dim>1</dim>
					<dim>8</dim>
				</port>
				<port id="1" precision="I64">
					<dim>2</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="states">
					<dim>-1</dim>
					<dim>8</dim>
				</port>
			</output>
		</layer>
		<layer id="30" name="слой &lt;always>" type="Const" version="opset1">
			<data element_type="boolean" shape="" offset="1712" size="1" />
			<output>
				<port id="0" precision="BOOL" names="always" />
			</output>
		</layer>
		<layer id="31" name="слой &lt;looped>" type="Loop" version="opset5">
			<input>
				<port id="0" precision="I64" />
				<port id="1" precision="BOOL" />
				<port id="2" precision="FP32">
					<dim>-1</dim>
					<dim>8</dim>
				</port>
			</input>
			<output>
				<port id="3" precision="FP32" names="looped">
					<dim>-1</dim>
					<dim>8</dim>
				</port>
			</output>
			<body>
				<layers>
					<layer id="0" name="iteration" type="Parameter" version="opset1">
						<data element_type="i64" shape="" />
						<output>
							<port id="0" precision="I64" />
						</output>
					</layer>
					<layer id="1" name="слой &lt;states>" type="Parameter" version="opset1">
						<data element_type="f32" shape="?,8" />
						<output>
							<port id="0" precision="FP32">
								<dim>-1</dim>
								<dim>8</dim>
							</port>
						</output>
					</layer>
					<layer id="2" name="mix/Const" type="Const" version="opset1">
						<data element_type="f16" shape="8,8" offset="1728" size="128" />
						<output>
							<port id="0" precision="FP16">
								<dim>8</dim>
								<dim>8</dim>
							</port>
						</output>
					</layer>
					<layer id="3" name="mix" type="Convert" version="opset1">
						<data destination_type="f32" />
						<input>
							<port id="0" precision="FP16">
								<dim>8</dim>
								<dim>8</dim>
							</port>
						</input>
						<output>
							<port id="1" precision="FP32">
								<dim>8</dim>
								<dim>8</dim>
							</port>
						</output>
					</layer>
					<layer id="4" name="слой &lt;looped>/m" type="MatMul" version="opset1">
						<data transpose_a="false" transpose_b="false" />
						<input>
							<port id="0" precision="FP32">
								<dim>-1</dim>
								<dim>8</dim>
							</port>
							<port id="1" precision="FP32">
								<dim>8</dim>
								<dim>8</dim>
							</port>
						</input>
						<output>
							<port id="2" precision="FP32">
								<dim>-1</dim>
								<dim>8</dim>
							</port>
						</output>
					</layer>
					<layer id="5" name="слой &lt;looped>/next" type="Tanh" version="opset1">
						<input>
							<port id="0" precision="FP32">
								<dim>-1</dim>
								<dim>8</dim>
							</port>
						</input>
						<output>
							<port id="1" precision="FP32">
								<dim>-1</dim>
								<dim>8</dim>
							</port>
						</output>
					</layer>
					<layer id="6" name="слой &lt;looped>" type="Const" version="opset1">
						<data element_type="boolean" shape="" offset="1712" size="1" />
						<output>
							<port id="0" precision="BOOL" />
						</output>
					</layer>
					<layer id="7" name="слой &lt;looped>/sink_port_0" type="Result" version="opset1">
						<input>
							<port id="0" precision="BOOL" />
						</input>
					</layer>
					<layer id="8" name="слой &lt;looped>/next/sink_port_0" type="Result" version="opset1">
						<input>
							<port id="0" precision="FP32">
								<dim>-1</dim>
								<dim>8</dim>
							</port>
						</input>
					</layer>
				</layers>
				<edges>
					<edge from-layer="2" from-port="0" to-layer="3" to-port="0" />
					<edge from-layer="1" from-port="0" to-layer="4" to-port="0" />
					<edge from-layer="3" from-port="1" to-layer="4" to-port="1" />
					<edge from-layer="4" from-port="2" to-layer="5" to-port="0" />
					<edge from-layer="6" from-port="0" to-layer="7" to-port="0" />
					<edge from-layer="5" from-port="1" to-layer="8" to-port="0" />
				</edges>
			</body>
			<port_map>
				<input external_port_id="2" internal_layer_id="1" />
				<output external_port_id="3" internal_layer_id="8" />
				<input external_port_id="-1" internal_layer_id="0" purpose="current_iteration" />
				<output external_port_id="-1" internal_layer_id="7" purpose="execution_condition" />
			</port_map>
			<back_edges>
				<edge from-layer="8" to-layer="1" />
			</back_edges>
		</layer>
		<layer id="32" name="слой &lt;result>" type="If" version="opset8">
			<input>
				<port id="0" precision="BOOL" />
				<port id="1" precision="FP32">
					<dim>-1</dim>
					<dim>8</dim>
				</port>
				<port id="2" precision="FP32">
					<dim>-1</dim>
					<dim>8</dim>
				</port>
			</input>
			<output>
				<port id="3" precision="FP32" names="result">
					<dim>-1</dim>
					<dim>8</dim>
				</port>
			</output>
			<then_body>
				<layers>
					<layer id="0" name="слой &lt;looped>" type="Parameter" version="opset1">
						<data element_type="f32" shape="?,8" />
						<output>
							<port id="0" precision="FP32">
								<dim>-1</dim>
								<dim>8</dim>
							</port>
						</output>
					</layer>
					<layer id="1" name="слой &lt;result>/minus" type="Negative" version="opset1">
						<input>
							<port id="0" precision="FP32">
								<dim>-1</dim>
								<dim>8</dim>
							</port>
						</input>
						<output>
							<port id="1" precision="FP32">
								<dim>-1</dim>
								<dim>8</dim>
							</port>
						</output>
					</layer>
					<layer id="2" name="слой &lt;result>/minus/sink_port_0" type="Result" version="opset1">
						<input>
							<port id="0" precision="FP32">
								<dim>-1</dim>
								<dim>8</dim>
							</port>
						</input>
					</layer>
				</layers>
				<edges>
					<edge from-layer="0" from-port="0" to-layer="1" to-port="0" />
					<edge from-layer="1" from-port="1" to-layer="2" to-port="0" />
				</edges>
			</then_body>
			<then_port_map>
				<input external_port_id="1" internal_layer_id="0" />
				<output external_port_id="0" internal_layer_id="2" />
			</then_port_map>
			<else_body>
				<layers>
					<layer id="0" name="слой &lt;looped>" type="Parameter" version="opset1">
						<data element_type="f32" shape="?,8" />
						<output>
							<port id="0" precision="FP32">
								<dim>-1</dim>
								<dim>8</dim>
							</port>
						</output>
					</layer>
					<layer id="1" name="слой &lt;result>/error" type="Erf" version="opset1">
						<input>
							<port id="0" precision="FP32">
								<dim>-1</dim>
								<dim>8</dim>
							</port>
						</input>
						<output>
							<port id="1" precision="FP32">
								<dim>-1</dim>
								<dim>8</dim>
							</port>
						</output>
					</layer>
					<layer id="2" name="слой &lt;result>/error/sink_port_0" type="Result" version="opset1">
						<input>
							<port id="0" precision="FP32">
								<dim>-1</dim>
								<dim>8</dim>
							</port>
						</input>
					</layer>
				</layers>
				<edges>
					<edge from-layer="0" from-port="0" to-layer="1" to-port="0" />
					<edge from-layer="1" from-port="1" to-layer="2" to-port="0" />
				</edges>
			</else_body>
			<else_port_map>
				<input external_port_id="2" internal_layer_id="0" />
				<output external_port_id="0" internal_layer_id="2" />
			</else_port_map>
		</layer>
		<layer id="33" name="states/sink_port_0" type="Result" version="opset1" output_names="states">
			<input>
				<port id="0" precision="FP32">
					<dim>-1</dim>
					<dim>8</dim>
				</port>
			</input>
		</layer>
		<layer id="34" name="result/sink_port_0" type="Result" version="opset1" output_names="result">
			<input>
				<port id="0" precision="FP32">
					<dim>-1</dim>
					<dim>8</dim>
				</port>
			</input>
		</layer>
	</layers>
	<edges>
		<edge from-layer="3" from-port="0" to-layer="4" to-port="0" />
		<edge from-layer="4" from-port="1" to-layer="6" to-port="0" />
		<edge from-layer="0" from-port="0" to-layer="6" to-port="1" />
		<edge from-layer="5" from-port="0" to-layer="6" to-port="2" />
		<edge from-layer="6" from-port="3" to-layer="8" to-port="0" />
		<edge from-layer="7" from-port="0" to-layer="8" to-port="1" />
		<edge from-layer="8" from-port="2" to-layer="10" to-port="0" />
		<edge from-layer="9" from-port="0" to-layer="10" to-port="1" />
		<edge from-layer="10" from-port="2" to-layer="12" to-port="0" />
		<edge from-layer="11" from-port="0" to-layer="12" to-port="1" />
		<edge from-layer="12" from-port="2" to-layer="13" to-port="0" />
		<edge from-layer="7" from-port="0" to-layer="13" to-port="1" />
		<edge from-layer="13" from-port="2" to-layer="15" to-port="0" />
		<edge from-layer="14" from-port="0" to-layer="15" to-port="1" />
		<edge from-layer="13" from-port="2" to-layer="16" to-port="0" />
		<edge from-layer="16" from-port="1" to-layer="17" to-port="0" />
		<edge from-layer="14" from-port="0" to-layer="17" to-port="1" />
		<edge from-layer="5" from-port="0" to-layer="17" to-port="2" />
		<edge from-layer="17" from-port="3" to-layer="18" to-port="0" />
		<edge from-layer="7" from-port="0" to-layer="18" to-port="1" />
		<edge from-layer="5" from-port="0" to-layer="18" to-port="2" />
		<edge from-layer="20" from-port="0" to-layer="21" to-port="0" />
		<edge from-layer="22" from-port="0" to-layer="23" to-port="0" />
		<edge from-layer="15" from-port="2" to-layer="25" to-port="0" />
		<edge from-layer="19" from-port="0" to-layer="25" to-port="1" />
		<edge from-layer="19" from-port="0" to-layer="25" to-port="2" />
		<edge from-layer="18" from-port="3" to-layer="25" to-port="3" />
		<edge from-layer="21" from-port="1" to-layer="25" to-port="4" />
		<edge from-layer="23" from-port="1" to-layer="25" to-port="5" />
		<edge from-layer="24" from-port="0" to-layer="25" to-port="6" />
		<edge from-layer="25" from-port="7" to-layer="27" to-port="0" />
		<edge from-layer="26" from-port="0" to-layer="27" to-port="1" />
		<edge from-layer="27" from-port="2" to-layer="29" to-port="0" />
		<edge from-layer="28" from-port="0" to-layer="29" to-port="1" />
		<edge from-layer="1" from-port="0" to-layer="31" to-port="0" />
		<edge from-layer="30" from-port="0" to-layer="31" to-port="1" />
		<edge from-layer="29" from-port="2" to-layer="31" to-port="2" />
		<edge from-layer="2" from-port="0" to-layer="32" to-port="0" />
		<edge from-layer="31" from-port="3" to-layer="32" to-port="1" />
		<edge from-layer="31" from-port="3" to-layer="32" to-port="2" />
		<edge from-layer="29" from-port="2" to-layer="33" to-port="0" />
		<edge from-layer="32" from-port="3" to-layer="34" to-port="0" />
	</edges>
	<rt_info tercet_bin_size="1856" tercet_bin_xxh3="abcf28b821f0fdcc" />
</net>
